// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * old-client CPU: writes that CPU's ring to standard output, knowing only what simple-pt's
 * programs know. It includes no header of ours, so a changed number cannot go unnoticed.
 */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

enum {
	SET_CPU = 9901,
	GET_SIZE,
	GET_OFFSET
};

int main(int argc, char **argv)
{
	static const char unused[8];
	int fd = open("/dev/simple-pt", O_RDONLY);
	unsigned int offset;
	size_t ahead;
	char *ring;
	int size;

	if (argc != 2)
		errx(2, "usage: old-client CPU");
	if (fd < 0 || ioctl(fd, SET_CPU, strtoul(argv[1], NULL, 10)) ||
	    ioctl(fd, GET_SIZE, &size) || ioctl(fd, GET_OFFSET, &offset))
		err(1, "/dev/simple-pt");
	ring = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (ring == MAP_FAILED)
		err(1, "mmap");

	ahead = size - offset;
	if (memcmp(ring + offset, unused, ahead < sizeof(unused) ? ahead : sizeof(unused)) != 0)
		fwrite(ring + offset, 1, ahead, stdout);
	fwrite(ring, 1, offset, stdout);
	return fclose(stdout) != 0;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* forks COUNT: that many short processes, each with code of its own at another address. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE  4096
#define FIRST ((char *)0x10000000)

int main(int argc, char **argv)
{
	int file = open("/tmp", O_TMPFILE | O_RDWR, 0700);
	long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;

	if (write(file, "\xc3", 1) != 1)
		return 1;
	for (long i = 0; i < count; i++) {
		if (!fork()) {
			((void (*)(void))mmap(FIRST + i * PAGE, PAGE, PROT_READ | PROT_EXEC,
					      MAP_PRIVATE | MAP_FIXED, file, 0))();
			_exit(0);
		}
		wait(NULL);
	}
	return 0;
}

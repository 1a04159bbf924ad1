// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Prints its own mappings. */
#include <fcntl.h>
#include <unistd.h>

int main(void)
{
	int maps = open("/proc/self/maps", O_RDONLY);
	char text[4096];
	ssize_t size = read(maps, text, sizeof(text));

	return size <= 0 || write(STDOUT_FILENO, text, size) != size;
}

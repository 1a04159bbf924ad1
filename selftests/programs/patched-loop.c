// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Compiles a loop after another function, and runs it with three values of one operand. Prints its
 * process ID, by which its perf map is named, and the loop's address.
 */
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define LOOP	64
#define OPERAND (LOOP + 3)

int main(void)
{
	/* mov %edi, %ecx; 1: mov $0, %al; dec %ecx; jnz 1b; ret */
	static const char loop[] = "\x89\xf9\xb0\x00\xff\xc9\x75\xfa\xc3";
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char name[64];
	FILE *map;

	snprintf(name, sizeof(name), "/tmp/perf-%d.map", getpid());
	map = fopen(name, "w");
	if (code == MAP_FAILED || !map)
		err(1, "cannot begin");
	fprintf(map, "%p 1 other\n%p %zx loop\n", code, code + LOOP, sizeof(loop) - 1);
	fclose(map);
	*code = '\xc3';
	memcpy(code + LOOP, loop, sizeof(loop) - 1);
	((void (*)(void))code)();
	for (char value = 1; value <= 3; value++) {
		code[OPERAND] = value;
		((void (*)(int))(code + LOOP))(10 * value);
	}
	printf("%d %p\n", getpid(), code + LOOP);
	return 0;
}

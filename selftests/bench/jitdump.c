// SPDX-License-Identifier: GPL-2.0 OR MIT
/* jitdump COUNT: announces so many compiled functions in a jitdump. */
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#define RET 0xc3

int main(int argc, char **argv)
{
	uint32_t header[10] = { 0x4a695444, 1, sizeof(header), 62, 0, getpid() };
	uint64_t count = argc == 2 ? strtoull(argv[1], NULL, 0) : 0;
	char path[32];
	uint8_t *code;
	FILE *dump;

	snprintf(path, sizeof(path), "jit-%d.dump", getpid());
	dump = fopen(path, "w+");
	if (!dump || !fwrite(header, sizeof(header), 1, dump) || fflush(dump) ||
	    mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		err(EXIT_FAILURE, "%s", path);
	for (uint64_t i = 0; i < count; i++) {
		/* The last word has the name, and ends with the code. */
		uint64_t load[8] = { sizeof(load) << 32, i, 0, 0,
				     0x7000000 + i,	 1, i, (uint64_t)RET << 56 | 'f' };

		fwrite(load, sizeof(load), 1, dump);
	}
	/* The emulator looks for a jitdump when anonymous code runs. */
	code = mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	if (code == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	*code = RET;
	((void (*)(void))code)();
	return fclose(dump) ? EXIT_FAILURE : EXIT_SUCCESS;
}

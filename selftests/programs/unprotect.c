// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Makes its own code writable, as a program does before it patches itself. */
#include <stdint.h>
#include <sys/mman.h>

int main(void)
{
	char *code = (char *)main;

	return mprotect(code - (uintptr_t)code % 4096, 1, PROT_READ | PROT_WRITE | PROT_EXEC);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Makes its own code writable, as a program does before it patches itself.
 *
 *   unprotect        leaves it executable meanwhile
 *   unprotect patch  does not: writes to a page, protects it again, and runs it
 */
#include <stdint.h>
#include <sys/mman.h>

#define PAGE 4096

/* The alignment of its section keeps the rest of the program out of its page. */
static __attribute__((noinline, aligned(PAGE), section("own_page"))) void patched(void)
{
	__asm__ volatile("");
}

int main(int argc, char **argv)
{
	char *code = (char *)main;
	volatile char *byte = (char *)patched;

	if (argc < 2)
		return mprotect(code - (uintptr_t)code % PAGE, 1,
				PROT_READ | PROT_WRITE | PROT_EXEC);
	if (mprotect(patched, 1, PROT_READ | PROT_WRITE))
		return 1;
	*byte = *byte;
	if (mprotect(patched, 1, PROT_READ | PROT_EXEC))
		return 1;
	patched();
	return 0;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Prints the flags after a comparison and a CMPXCHG16B, as the kernel's allocator runs them. */
#include <stdio.h>

int main(void)
{
	static unsigned __int128 pair;
	unsigned long flags, low = 0, high = 0;

	asm volatile("sub $128, %%rsp; pushf; popf;"
		     "cmp %[pointer], %[pointer]; cmpxchg16b %[pair];"
		     "pushf; pop %[flags]; add $128, %%rsp"
		     : [flags] "=r"(flags), [pair] "+m"(pair), "+a"(low), "+d"(high)
		     : [pointer] "r"(0x42169000UL), "b"(0UL), "c"(0UL));
	printf("%#lx\n", flags);
	return 0;
}

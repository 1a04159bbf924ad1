// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Functions without a branch, from far shorter than the time between two timestamps to far longer. */
#include <unistd.h>

#define STRAIGHT(name, length)                                 \
	static __attribute__((noinline)) void name(void)       \
	{                                                      \
		asm volatile(".rept " #length "\nnop\n.endr"); \
	}

STRAIGHT(tiny, 50)
STRAIGHT(small, 130)
STRAIGHT(medium, 450)
STRAIGHT(large, 2000)

int main(void)
{
	for (int i = 0; i < 600; i++) {
		large();
		tiny();
		medium();
		small();
		if (i % 3 == 0 && i > 300)
			getppid();
	}
	return 0;
}

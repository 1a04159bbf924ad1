// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Calls a function through two that are inlined. With an argument, that one faults. */
static volatile int sink;

static __attribute__((noinline)) void store(volatile int *place, int value)
{
	*place = value;
}

static inline __attribute__((always_inline)) void inner(volatile int *place)
{
	store(place, sink);
	sink++;
}

static inline __attribute__((always_inline)) void outer(volatile int *place)
{
	sink--;
	inner(place);
}

int main(int argc, char **argv)
{
	for (int i = 0; i < 5; i++)
		store(&sink, i);
	outer(argc > 1 ? 0 : &sink);
	return 0;
}

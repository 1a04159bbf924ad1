/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What arm64/bare.c and riscv/bare.c share. Both architectures number their system calls alike. */
#ifndef SEED
#define SEED 1
#endif

#define ROUNDS	   60
#define SYS_GETPID 172
#define SYS_EXIT   93

#define noinline __attribute__((noinline))

static unsigned int state = SEED;
static volatile unsigned int sink;

static noinline unsigned int next_random(unsigned int limit)
{
	state = state * 1103515245 + 12345;
	return (state >> 16) % limit;
}

/* At times deeper than any trace unit's return stack. */
static noinline void descend(unsigned int depth)
{
	if (depth)
		descend(depth - 1);
	sink++;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The TSC follows the host's time at a fixed rate, whatever the host's own TSC does. The encoder
 * derives MTC and CYC from it. Reading it costs as much as running several blocks, so unless
 * cycles are wanted it is read now and then, and the MTCs in between count as dropped.
 */
#include "model.h"

#define BLOCKS_PER_READING 64

u64 clock_tsc(u64 ns)
{
	return ns * CORE_RATIO / 10;
}

void clock_read(struct pt_cpu *cpu)
{
	struct clock *clock = &cpu->clock;

	if (clock->asleep)
		pt_encode_wake(&cpu->encoder, machine->tsc());
	else
		pt_encode_time(&cpu->encoder, machine->tsc());
	*clock = (struct clock){};
}

void clock_block(struct pt_cpu *cpu)
{
	struct clock *clock = &cpu->clock;

	if (++clock->blocks_unread == BLOCKS_PER_READING || clock->asleep ||
	    has_ctl(cpu, CTL_CYC_EN))
		clock_read(cpu);
}

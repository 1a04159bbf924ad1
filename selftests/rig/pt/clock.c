// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The TSC follows the host's time at a fixed rate, whatever the host's own TSC does. The encoder
 * derives MTC and CYC from it. Reading it costs as much as running several blocks, so unless
 * cycles are wanted it is read now and then, and the MTCs in between count as dropped.
 */
#include "model.h"

#define BLOCKS_PER_READING 64
#define MTCS_PER_STEP	   60
#define MAX_STEPS	   256

u64 clock_tsc(u64 ns)
{
	return ns * CORE_RATIO / 10;
}

/*
 * When the host stalls the CPU, enough MTCs are sent afterwards that a decoder keeps count.
 * Only a very long stall passes for a stopped clock, which the encoder reports with a TSC.
 */
static void catch_up(struct pt_encoder *encoder, u64 tsc)
{
	u64 step = (u64)encoder->config.tsc_per_crystal * MTCS_PER_STEP << encoder->config.mtc_freq;

	if (encoder->config.mtc && tsc - encoder->now < MAX_STEPS * step)
		while (tsc - encoder->now > step)
			pt_encode_time(encoder, encoder->now + step);
	pt_encode_time(encoder, tsc);
}

void clock_read(struct model_cpu *cpu)
{
	if (cpu->clock.asleep)
		pt_encode_wake(&cpu->encoder, machine->tsc());
	else
		catch_up(&cpu->encoder, machine->tsc());
	if (cpu->clock.asleep && has_ctl(cpu, CTL_PWR_EVT_EN))
		pt_encode_power_exit(&cpu->encoder);
	cpu->clock = (struct clock){};
}

void clock_block(struct model_cpu *cpu)
{
	struct clock *clock = &cpu->clock;

	if (++clock->blocks_unread == BLOCKS_PER_READING || clock->asleep ||
	    has_ctl(cpu, CTL_CYC_EN))
		clock_read(cpu);
}

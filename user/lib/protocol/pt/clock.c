// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/protocol/pt/clock.h"

#define MAX_MTC_FREQ	 15
#define TMA_CRYSTAL_BITS 16

static u64 ratio(u64 numerator, u64 denominator)
{
	return denominator ? (((u128)numerator << PT_RATIO_SHIFT) + denominator - 1) / denominator :
			     0;
}

void pt_clock_init(struct pt_clock *clock, const struct pt_settings *settings)
{
	*clock = (struct pt_clock){
		.settings = settings,
		.ticks_per_crystal = ratio(settings->tsc_ratio_ebx, settings->tsc_ratio_eax),
	};
}

static u32 mtc_problems(const struct pt_clock *clock)
{
	return ((u64)clock->settings->mtc_freq > MAX_MTC_FREQ ? BIT(PT_NO_MTC_FREQ) : 0) |
	       (clock->ticks_per_crystal ? 0 : BIT(PT_NO_TSC_RATIO));
}

static void align(struct pt_clock *clock, u64 crystal, u64 fast_counter)
{
	s64 shift = clock->settings->mtc_freq;

	if (!clock->is_set || mtc_problems(clock))
		return;
	clock->aligned_ticks = clock->exact_ticks - min(fast_counter, clock->exact_ticks);
	clock->crystal = -(s64)(crystal & (BIT(shift) - 1));
	clock->last_mtc = crystal >> shift;
	/* At a low MTC frequency, an MTC has upper bits that the TMA lacks. */
	clock->mtc_mask = BIT(TMA_CRYSTAL_BITS - shift) - 1;
}

struct pt_clock_state pt_clock_save(const struct pt_clock *clock)
{
	return (struct pt_clock_state){ clock->ticks,	 clock->aligned_ticks, clock->crystal,
					clock->last_mtc, clock->mtc_mask,      clock->is_set };
}

void pt_clock_restore(struct pt_clock *clock, const struct pt_clock_state *state)
{
	clock->timed = clock->is_set = true;
	clock->aligned_ticks = state->aligned_ticks;
	clock->crystal = state->crystal;
	clock->last_mtc = state->last_mtc;
	clock->mtc_mask = state->mtc_mask;
	pt_clock_set(clock, state->ticks);
}

void pt_clock_skip_tsc(struct pt_clock *clock)
{
	clock->problems |= BIT(PT_TSC_DAMAGED);
	clock->is_set = false;
	clock->mtc_mask = 0;
	pt_clock_set(clock, 0);
}

bool pt_clock_update(struct pt_clock *clock, const struct pt_packet *packet, bool follows_cyc)
{
	switch (packet->kind) {
	case PT_TSC:
		if (clock->ticks > packet->value + PT_MAX_OVERSHOOT)
			clock->problems |= BIT(PT_TSC_BEHIND);
		clock->timed = clock->is_set = true;
		clock->mtc_mask = 0;
		pt_clock_set(clock, packet->value);
		return true;
	case PT_TMA:
		align(clock, packet->value, packet->detail);
		return true;
	case PT_MTC:
		if (clock->mtc_mask)
			pt_clock_mtc(clock, packet->value, follows_cyc);
		else
			clock->problems |= mtc_problems(clock);
		return true;
	case PT_CYC:
		if (!clock->settings->nom_freq)
			clock->problems |= BIT(PT_NO_NOM_FREQ);
		pt_clock_cyc(clock, packet->value);
		return true;
	case PT_CBR:
		/* The cycles so far ran at the old speed. */
		clock->exact_ticks +=
			(u128)(clock->cycles - clock->exact_cycles) * clock->ticks_per_cycle >>
			PT_RATIO_SHIFT;
		clock->exact_cycles = clock->cycles;
		clock->ticks_per_cycle = ratio(clock->settings->nom_freq, packet->value);
		return true;
	default:
		return false;
	}
}

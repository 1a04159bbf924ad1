/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Estimates the TSC between TSC packets. TMA ties the crystal to the TSC, each MTC then gives an
 * exact time, and CYC fills in between them.
 */
#ifndef SPT_PT_CLOCK_H
#define SPT_PT_CLOCK_H

#include "pt/packet.h"

#define PT_RATIO_SHIFT 32

enum pt_clock_problem {
	PT_NO_MTC_FREQ,
	PT_NO_TSC_RATIO,
	PT_NO_NOM_FREQ,
	PT_TSC_BEHIND,
};

struct pt_clock {
	const struct stream_info *settings;
	bool timed; /* a TSC has come */
	u32 problems;
	u64 ticks; /* never decreases */
	u64 cycles;
	/* The last exact time. */
	u64 exact_ticks;
	u64 exact_cycles;
	/* Both in fixed point, and 0 if unknown. */
	u64 ticks_per_cycle;
	u64 ticks_per_crystal;
	/* From TMA on. */
	u64 aligned_ticks;
	s64 crystal; /* since then */
	u8 last_mtc;
	u8 mtc_mask; /* the bits of last_mtc that are known; 0 while MTCs are of no use */
};

void pt_clock_init(struct pt_clock *clock, const struct stream_info *settings);
/* For any packet. Returns whether it was about time. */
bool pt_clock_update(struct pt_clock *clock, const struct pt_packet *packet);

static inline void pt_clock_set(struct pt_clock *clock, u64 ticks)
{
	clock->exact_ticks = ticks;
	clock->exact_cycles = clock->cycles;
	clock->ticks = max(clock->ticks, ticks);
}

/* Needs mtc_mask. */
static inline void pt_clock_mtc(struct pt_clock *clock, u8 mtc)
{
	clock->crystal += (s64)((mtc - clock->last_mtc) & clock->mtc_mask)
			  << clock->settings->mtc_freq;
	clock->last_mtc = mtc;
	clock->mtc_mask = 0xff;
	pt_clock_set(clock, clock->aligned_ticks +
				    (u64)((__int128)clock->crystal * clock->ticks_per_crystal >>
					  PT_RATIO_SHIFT));
}

/* The product nearly always fits in 64 bits, which is much the quicker. */
static inline u64 pt_scale(u64 value, u64 ratio)
{
	u64 product;

	if (unlikely(__builtin_mul_overflow(value, ratio, &product)))
		return (u128)value * ratio >> PT_RATIO_SHIFT;
	return product >> PT_RATIO_SHIFT;
}

static inline void pt_clock_cyc(struct pt_clock *clock, u64 cycles)
{
	u64 elapsed;

	clock->cycles += cycles;
	elapsed = pt_scale(clock->cycles - clock->exact_cycles, clock->ticks_per_cycle);
	clock->ticks = max(clock->ticks, clock->exact_ticks + elapsed);
}

#endif

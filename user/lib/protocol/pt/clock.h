/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Estimates the TSC between TSC packets. A TMA packet relates the crystal clock to the TSC. Each
 * MTC after it then gives an exact time, and CYC packets give estimates between those.
 */
#ifndef SPT_LIB_PROTOCOL_PT_CLOCK_H
#define SPT_LIB_PROTOCOL_PT_CLOCK_H

#include "lib/protocol/pt/packet.h"

#define PT_RATIO_SHIFT 32
/* No estimate is ever this many ticks ahead of the next TSC. */
#define PT_MAX_OVERSHOOT BIT(20)

enum pt_clock_problem {
	PT_NO_MTC_FREQ,
	PT_NO_TSC_RATIO,
	PT_NO_NOM_FREQ,
	PT_TSC_BEHIND,
	PT_TSC_DAMAGED,
	PT_TSC_OF_GUEST,
};

struct pt_clock {
	const struct pt_settings *settings;
	bool timed;  /* a TSC has come */
	bool is_set; /* the last TSC was not damaged */
	u32 problems;
	u64 ticks; /* never decreases */
	u64 cycles;
	/* The time of an MTC without a CYC before it, or 0. The next CYC spans that MTC. */
	u64 uncounted;
	/* The last exact time. */
	u64 exact_ticks;
	u64 exact_cycles;
	/* Both in fixed point, and 0 if unknown. */
	u64 ticks_per_cycle;
	u64 ticks_per_crystal;
	/* The TSC at the crystal tick that the last TMA names. */
	u64 aligned_ticks;
	s64 crystal; /* crystal ticks since then */
	u8 last_mtc;
	u8 mtc_mask; /* the bits of last_mtc that are known; 0 while MTCs are of no use */
};

/* The state with which a clock can continue at a sync point whose own TSC is unusable. */
struct pt_clock_state {
	u64 ticks;
	u64 aligned_ticks;
	s64 crystal;
	u8 last_mtc;
	u8 mtc_mask;
	bool is_set;
};

void pt_clock_init(struct pt_clock *clock, const struct pt_settings *settings);
/* Takes any packet, and returns whether it was a timing packet. */
bool pt_clock_update(struct pt_clock *clock, const struct pt_packet *packet, bool follows_cyc);

struct pt_clock_state pt_clock_save(const struct pt_clock *clock);
/* Call this in place of pt_clock_update() for a TSC and its TMA. */
void pt_clock_restore(struct pt_clock *clock, const struct pt_clock_state *state);

/* Call this for a damaged TSC. The time stands still until the next one. */
void pt_clock_skip_tsc(struct pt_clock *clock);

/* Whether a timing packet here directly follows a CYC. @last is the latest timestamp. */
static inline bool pt_follows_cyc(const struct timestamp *last, u32 at, u32 trace_event)
{
	return last->kind == TIMESTAMP_AT_NEXT && last->at == at &&
	       last->trace_event == trace_event;
}

static inline void pt_clock_set(struct pt_clock *clock, u64 ticks)
{
	clock->exact_ticks = ticks;
	clock->exact_cycles = clock->cycles;
	clock->uncounted = 0;
	clock->ticks = max(clock->ticks, ticks);
}

/* mtc_mask must not be 0. If CYC packets have a threshold, an MTC may have no CYC before it. */
static inline void pt_clock_mtc(struct pt_clock *clock, u8 mtc, bool follows_cyc)
{
	u64 ticks;

	clock->crystal += (s64)((mtc - clock->last_mtc) & clock->mtc_mask)
			  << clock->settings->mtc_freq;
	clock->last_mtc = mtc;
	clock->mtc_mask = 0xff;
	ticks = clock->aligned_ticks +
		(u64)((__int128)clock->crystal * clock->ticks_per_crystal >> PT_RATIO_SHIFT);
	if (follows_cyc || ticks <= clock->ticks) {
		pt_clock_set(clock, ticks);
		return;
	}
	clock->uncounted = clock->ticks = ticks;
}

/* The product nearly always fits in 64 bits, which is much faster than 128. */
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
	if (unlikely(clock->uncounted)) {
		/* The CYC's time lies between that MTC and the next. */
		u64 period = pt_scale(BIT(clock->settings->mtc_freq), clock->ticks_per_crystal);

		pt_clock_set(clock, min(max(clock->exact_ticks + elapsed, clock->uncounted),
					clock->uncounted + period));
		return;
	}
	clock->ticks = max(clock->ticks, clock->exact_ticks + elapsed);
}

#endif

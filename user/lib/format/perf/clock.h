/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How the kernel makes the nanoseconds of perf's records from the ticks that a trace has. */
#ifndef SPT_LIB_FORMAT_PERF_CLOCK_H
#define SPT_LIB_FORMAT_PERF_CLOCK_H

#include "lib/base/util.h"

#define PERF_MAX_TIME_SHIFT 32

/* As in struct perf_event_mmap_page. A multiplier of 0 means that they are unrelated. */
struct perf_clock {
	u64 zero;
	u32 multiplier;
	u16 shift;
};

static inline u64 perf_clock_hz(const struct perf_clock *clock)
{
	return clock->multiplier ? (NSEC_PER_SEC << clock->shift) / clock->multiplier :
				   NSEC_PER_SEC;
}

/* The first tick of the nanosecond @time. A time of 0 means "before the trace", and stays 0. */
static inline u64 perf_clock_ticks(const struct perf_clock *clock, u64 time)
{
	if (!clock->multiplier || !time)
		return time;
	return (((u128)(time - clock->zero) << clock->shift) + clock->multiplier - 1) /
	       clock->multiplier;
}

/* A TSC packet has only 56 bits. From half that range on, a clock pair must supply the rest. */
static inline bool needs_clock_pair(u64 ticks)
{
	return ticks >= BIT(55);
}

#endif

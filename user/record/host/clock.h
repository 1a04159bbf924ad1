/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_RECORD_HOST_CLOCK_H
#define SPT_RECORD_HOST_CLOCK_H

#include <time.h>

#include "lib/base/util.h"

static inline u64 timespec_ns(struct timespec time)
{
	return time.tv_sec * NSEC_PER_SEC + time.tv_nsec;
}

static inline u64 clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return timespec_ns(now);
}

static inline u64 monotonic_ms(void)
{
	return clock_ns(CLOCK_MONOTONIC) / 1000000;
}

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_RECORD_CLOCK_H
#define SPT_RECORD_CLOCK_H

#include <time.h>

#include "base/util.h"

static inline u64 monotonic_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Intel PT may send a TIP after the TNT that was being filled when its branch ran. Some of the last
 * bits before such a target then belong after it, and only the code can tell how many.
 */
#ifndef SPT_LIB_FLOW_DEFERRAL_H
#define SPT_LIB_FLOW_DEFERRAL_H

#include "lib/flow/walker.h"

#define DEFERRAL_CACHE_SIZE 8

/* All zeroes to begin with. It holds for one segment. */
struct deferral_cache {
	struct {
		const struct trace_event *target;
		u32 most;
	} entries[DEFERRAL_CACHE_SIZE];
};

/* The most bits that can have gone ahead of @target; fewer than 64. */
u32 most_deferred_bits(struct deferral_cache *cache, const struct flow_worker *worker,
		       const struct trace_event *target);

#endif

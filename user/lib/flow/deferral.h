/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Intel PT may defer a TIP packet until the partly filled TNT packet before it is complete. Some of
 * the last branch bits before such a target then belong to branches that ran after it, and only
 * walking the code can tell how many.
 */
#ifndef SPT_LIB_FLOW_DEFERRAL_H
#define SPT_LIB_FLOW_DEFERRAL_H

#include "lib/flow/walker.h"

#define DEFERRAL_CACHE_SIZE 8

/* Starts zeroed, and is valid for one segment only. */
struct deferral_cache {
	struct {
		const struct trace_event *target;
		u32 most;
	} entries[DEFERRAL_CACHE_SIZE];
};

/* The most branch bits that may precede @target in the trace but have run after it; below 64. */
u32 most_deferred_bits(struct deferral_cache *cache, const struct flow_worker *worker,
		       const struct trace_event *target);

#endif

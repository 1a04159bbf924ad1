/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A view that keeps the slowest calls of a function, and a fair sample of them all. It first takes
 * only the lengths of the calls, which is quick, and then goes back for the profiles of those.
 */
#ifndef SPT_TOOLS_ANALYSIS_SLOW_CALLS_H
#define SPT_TOOLS_ANALYSIS_SLOW_CALLS_H

#include "tools/analysis/causes.h"
#include "tools/analysis/latency.h"
#include "tools/analysis/replay.h"
#include "lib/base/heap.h"

#define MAX_SLOWEST 10000

struct slow_calls {
	struct stacks stacks;
	bool by_time;
	size_t limit; /* on how many of the slowest are kept */
	enum {
		FOLLOWS_ALL, /* where the view cannot go back */
		FOLLOWS_NONE,
		FOLLOWS_KEPT,
	} follows;
	struct replay replay;
	VEC(struct call_profile) open;	 /* by stack: the call that is being measured */
	VEC(struct call_profile *) kept; /* both lists below, by the calls' numbers */
	size_t next_kept;		 /* that has not begun */
	size_t nr_followed;		 /* that have begun and not ended */
	struct call_profile_tracker tracker;
	struct latency latency;
	struct partial_calls partial;
	VEC(struct call_profile) slowest;
	struct heap quickest_first; /* of those */
	VEC(struct call_profile) sample;
	/* From slow_calls_compare(). */
	u64 threshold;
	u64 nr_slow;
	u64 nr_explained;
	u64 nr_slow_partial;
	struct comparison comparison;
};

/* Returns the view to run, with a selection that names the function. */
struct view *slow_calls_init(struct slow_calls *calls, bool by_time, size_t limit);
/*
 * Needs a whole call. One is slow if it costs more than @threshold; if that is 0, if it stands out
 * from the spread of the calls and from the clock's @resolution; if that is 0 too, from the
 * usual distance between timestamps.
 */
void slow_calls_compare(struct slow_calls *calls, u64 threshold, u64 resolution);
void slow_calls_free(struct slow_calls *calls);

#endif

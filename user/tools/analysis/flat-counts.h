/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A view that counts exactly how often each block ran, and for how long. Unlike block-counts.h it
 * keeps no call stacks, and so the decoding threads can do nearly all of its work.
 */
#ifndef SPT_TOOLS_ANALYSIS_FLAT_COUNTS_H
#define SPT_TOOLS_ANALYSIS_FLAT_COUNTS_H

#include "tools/analysis/block-counts.h"

struct run_tally {
	u64 runs;
	u64 time;
};

struct flat_counts {
	struct view view;
	/*
	 * These four are complete once the timeline has run. A count has no function if neither a
	 * symbol nor the unwind tables give one, and none says which way its branch went.
	 */
	VEC(struct block_count) all;
	struct functions functions; /* with their own instructions */
	struct cost whole;
	u64 outside_functions; /* instructions */

	const struct timeline *timeline;
	const struct path_summaries *summaries;
	VEC(struct run_tally) by_path; /* by the offset of its summary, in cache lines */
	VEC(struct flat_thread) threads;
};

/* Not with a selection of calls or threads, nor for Go, whose threads do the goroutines' waiting. */
bool flat_counts_suit(const struct trace *trace, const struct selection *selection);
/* Takes zeroed @counts, and returns the view to run. */
struct view *flat_counts_init(struct flat_counts *counts);
void flat_counts_free(struct flat_counts *counts);

#endif

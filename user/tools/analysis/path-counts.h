/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The fast path of block-counts.h: counts whole cached paths, and expands each once at the end. */
#ifndef SPT_TOOLS_ANALYSIS_PATH_COUNTS_H
#define SPT_TOOLS_ANALYSIS_PATH_COUNTS_H

#include "tools/analysis/block-counts.h"

/*
 * The blocks of the cached path that @path_ref names, as steps without addresses. The last one's
 * next block is NOWHERE: the following path reference has that. Returns how many there are.
 */
size_t path_steps(const struct flow *flow, u32 path_ref, enum branch_rules rules,
		  struct step steps[MAX_HOPS]);

/* The paths are added to the counts of their blocks when the timeline stops. */
void path_counts_init(struct block_counts *counts);
void path_counts_take(struct block_counts *counts, struct moment *now, struct path_ref_run *run);

#endif

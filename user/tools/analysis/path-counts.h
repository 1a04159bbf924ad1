/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The fast path of block-counts.h: counts whole cached paths, and expands each once at the end. */
#ifndef SPT_TOOLS_ANALYSIS_PATH_COUNTS_H
#define SPT_TOOLS_ANALYSIS_PATH_COUNTS_H

#include "tools/analysis/block-counts.h"

/* The paths are added to the counts of their blocks when the timeline stops. */
void path_counts_init(struct block_counts *counts);
void path_counts_take(struct block_counts *counts, struct moment *now, struct path_ref_run *run);

#endif

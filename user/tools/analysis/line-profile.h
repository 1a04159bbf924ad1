/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Sums up what the blocks cost by line of source. */
#ifndef SPT_TOOLS_ANALYSIS_LINE_PROFILE_H
#define SPT_TOOLS_ANALYSIS_LINE_PROFILE_H

#include "lib/calls/inlined.h"
#include "tools/analysis/block-counts.h"
#include "tools/analysis/profile.h"

/*
 * Code without lines gets one row for each function. With @names_inlined, a line's function is the
 * innermost inlined one. The rows last as long as @source.
 */
void profile_lines(struct profile *profile, struct block_counts *counts,
		   struct inlined_code *source, bool names_inlined);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The profile by function, with a row for each inlined one. It gives what profile_functions() does
 * with the frames of inlined-stacks.h, many times more quickly, but only of all calls.
 */
#ifndef SPT_TOOLS_ANALYSIS_INLINED_PROFILE_H
#define SPT_TOOLS_ANALYSIS_INLINED_PROFILE_H

#include "tools/analysis/inlined-totals.h"
#include "tools/analysis/profile.h"

/* Adds the rows. For a timeline that has run, with @totals on its counts. */
void profile_inlined(struct profile *profile, struct inlined_totals *totals);

#endif

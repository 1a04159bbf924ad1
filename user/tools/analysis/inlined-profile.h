/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The profile by function, with a row for each inlined function. The result is that of
 * profile_functions() on the frames of inlined-stacks.h. This is much faster, but cannot be limited
 * to selected calls.
 */
#ifndef SPT_TOOLS_ANALYSIS_INLINED_PROFILE_H
#define SPT_TOOLS_ANALYSIS_INLINED_PROFILE_H

#include "tools/analysis/inlined-totals.h"
#include "tools/analysis/profile.h"

/* Adds the rows. Call after the timeline has run with @totals attached to its counts. */
void profile_inlined(struct profile *profile, struct inlined_totals *totals);

#endif

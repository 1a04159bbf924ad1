/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The fast path of call-profile.c: expands cached paths only where a call's profile needs steps. */
#ifndef SPT_TOOLS_ANALYSIS_CALL_PATHS_H
#define SPT_TOOLS_ANALYSIS_CALL_PATHS_H

#include "tools/analysis/call-profile.h"

/*
 * For a view's path_refs(). A stack has data while its call is followed. The selection must have no
 * depth. The view does not hear of every frame that it could skip, and may hear only of its end.
 */
void call_profile_take_paths(struct call_profile_tracker *tracker, struct moment *now,
			     const struct path_ref_run *run);

#endif

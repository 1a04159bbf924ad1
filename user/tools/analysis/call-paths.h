/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The fast path of call-profile.c. Where a profile needs arcs, each cached path is expanded once for
 * each context. Elsewhere only the call edges are taken.
 */
#ifndef SPT_TOOLS_ANALYSIS_CALL_PATHS_H
#define SPT_TOOLS_ANALYSIS_CALL_PATHS_H

#include "tools/analysis/call-profile.h"
#include "tools/analysis/id-map.h"

/* All zeroes to begin with, but for @tracker. A "part" of a path ends at a call edge or with it. */
struct call_paths {
	struct call_profile_tracker *tracker;
	VEC(struct part_step) steps;
	struct id_map parts;	/* by part and context: 1 + the index of its first step */
	struct id_map indirect; /* by 1 + a step's index and its target: 1 + the ID of the arc */
};

/*
 * For a view's path_refs(). A stack has data while its call is followed. The selection must have no
 * depth. Of a frame that no profile needs, the view hears nothing, or only the end.
 */
void call_paths_take(struct call_paths *paths, struct moment *now, const struct path_ref_run *run);
/* Leaves @paths fit for further use. */
void call_paths_free(struct call_paths *paths);

#endif

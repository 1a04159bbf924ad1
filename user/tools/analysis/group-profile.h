/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The profiles by library, by caller and by callee of a trace. They are those of profile.h, but are
 * summed as the calls end, since a tree would grow with the paths of calls.
 */
#ifndef SPT_TOOLS_ANALYSIS_GROUP_PROFILE_H
#define SPT_TOOLS_ANALYSIS_GROUP_PROFILE_H

#include "tools/analysis/id-map.h"
#include "tools/analysis/profile.h"

/* The caller sets the first two members, and zeroes the rest. */
struct group_profile {
	enum {
		GROUP_BY_LIBRARY,
		GROUP_BY_CALLER,
		GROUP_BY_CALLEE,
	} by;
	const struct selection *subjects; /* whose callers or callees are wanted */
	struct profile profile;

	VEC(struct grouped_function) functions; /* by ID */
	VEC(struct grouped_stack) stacks;	/* by index */
	struct table rows_by_path;
	u32 unknown_row;
	struct id_map nr_open; /* the frames that a row has on a stack */
};

/* For a stack view's callbacks of these names. */
void group_profile_enter(struct group_profile *groups, const struct call_stack *stack);
void group_profile_leave(struct group_profile *groups, const struct call_stack *stack);
void group_profile_free(struct group_profile *groups);

#endif

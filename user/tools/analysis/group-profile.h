/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The profiles by library, by caller and by callee. They are summed as the calls end, since a
 * trace's tree would grow with its paths of calls. Totals do not count nested calls twice.
 */
#ifndef SPT_TOOLS_ANALYSIS_GROUP_PROFILE_H
#define SPT_TOOLS_ANALYSIS_GROUP_PROFILE_H

#include "tools/analysis/id-map.h"
#include "tools/analysis/profile.h"

/* The caller sets the first three members, and zeroes the rest. */
struct group_profile {
	enum {
		GROUP_BY_FUNCTION, /* for samples; a trace's stacks sum up its functions */
		GROUP_BY_LIBRARY,
		GROUP_BY_CALLER,
		GROUP_BY_CALLEE,
	} by;
	const struct selection *subjects; /* whose callers or callees are wanted */
	struct profile *profile;	  /* that gets the rows */

	VEC(struct grouped_function) functions; /* by ID */
	VEC(struct grouped_stack) stacks;	/* by index */
	struct table rows_by_path;
	u32 unknown_row;
	struct id_map nr_open; /* the frames that a row has on a stack */
};

/* @top is the last of @depth selected frames, on the stack with this @index. */
void group_profile_enter(struct group_profile *groups, u32 index, const struct frame *top,
			 size_t depth);
void group_profile_leave(struct group_profile *groups, u32 index, struct cost cost);
/* In place of those two, for samples. */
void group_profile_add_tree(struct group_profile *groups, const struct call_tree *tree);
void group_profile_free(struct group_profile *groups);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Lets a stack view go through the trace quickly, and then through some or all of it again, once it
 * knows what to look at. The blocks and the functions stay the same.
 */
#ifndef SPT_TOOLS_ANALYSIS_REPLAY_H
#define SPT_TOOLS_ANALYSIS_REPLAY_H

#include "lib/merge/checkpoint.h"
#include "lib/stack/stack.h"

struct replay_point {
	struct merge_checkpoint merge;
	struct snapshot stacks;
	u64 mark; /* the view's own measure of how far it had come */
};

/* All zeroes to begin with. */
struct replay {
	struct timeline *timeline; /* NULL if the view has not paused, and so cannot go back */
	struct stacks *stacks;
	VEC(struct replay_point) points;
	size_t size; /* of their snapshots */
	u64 spacing; /* the least between two, in bytes of trace */
	bool has_begun;
	/* The results of the first pass. */
	struct totals totals;
	struct cost selected;
	VEC(struct function_costs) costs; /* by function */
	bool has_unseen_calls;
	bool hides_gaps;
};

/* For the view's pause: saves the start, and a later place now and then. @mark never falls. */
void replay_note(struct replay *replay, struct stacks *stacks, struct timeline *timeline, u64 mark);

/* The rest is for the stack view's end. The last point whose mark is below @mark, or else the first. */
const struct replay_point *replay_point_before(const struct replay *replay, u64 mark);
/* Whether going to @point would be quicker than going on. */
bool replay_should_jump(const struct replay *replay, const struct replay_point *point);
/* The stacks get back the data that they had there. */
void replay_jump(struct replay *replay, const struct replay_point *point);
/* Delivers a little. At the end of the trace it leaves the open frames, and returns false. */
bool replay_step(struct replay *replay);
/* Puts back the results of the first pass, and frees the points. */
void replay_end(struct replay *replay);

#endif

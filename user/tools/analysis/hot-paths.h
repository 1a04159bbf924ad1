/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The exact figures of the costly paths of calls, without a node for each of the cheap ones, of
 * which a compiler has millions.
 *
 * A tree that stays small is built whole. Otherwise, samples of the stacks show where the costly
 * paths may be, and a second pass counts those and the calls that they make. Should one of these
 * calls turn out to be costly too, the pass is repeated; so the samples never decide a figure.
 */
#ifndef SPT_TOOLS_ANALYSIS_HOT_PATHS_H
#define SPT_TOOLS_ANALYSIS_HOT_PATHS_H

#include "tools/analysis/call-tree.h"
#include "tools/analysis/replay.h"

/* The caller sets the first four members, and zeroes the rest. */
struct hot_paths {
	struct stacks *stacks;
	struct call_tree *tree; /* in which the paths with @least_share of the whole end up */
	double least_share;
	bool by_time;

	enum {
		PATHS_ALL,
		PATHS_SAMPLED, /* the tree grew too large */
		PATHS_LIKELY,
	} counts;
	struct replay replay;
	struct tree_watch watch;
	struct call_tree samples;
	struct table guides;	  /* by node of the tree: that of the samples */
	VEC(struct cost) sampled; /* by stack: its clocks at its last sample */
	u64 progress;		  /* in path references or steps */
	u64 next_sample;
	u64 least_sampled; /* the cost from which a sampled path is likely */
};

/* Takes over the view of the stacks, but for its leave, which must call hot_paths_leave(). */
void hot_paths_attach(struct hot_paths *paths);
void hot_paths_leave(struct hot_paths *paths, struct call_stack *stack);
void hot_paths_free(struct hot_paths *paths);

#endif

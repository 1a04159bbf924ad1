/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The stacks' work on the decoding threads. A plain call that has returned leaves the stack as it
 * was, whatever that held. So a thread that knows nothing of earlier chunks can pair such calls with
 * their returns, and sum up their costs. What remains for the merge is the returns whose calls came
 * earlier, the calls that are still open, and the few edges that do something unusual.
 */
#ifndef SPT_LIB_STACK_PARTIAL_H
#define SPT_LIB_STACK_PARTIAL_H

#include "lib/stack/stack.h"

/* Calls that are nested deeper within one stretch are left to the merge. */
#define MAX_PARTIAL_DEPTH 256

struct function_share {
	struct function *function;
	/* The total counts only if the function turns out to have no frame further out. */
	struct function_costs costs;
};

/*
 * Some calls that have returned, and then the edges that remain. The first of those end no frame
 * but their own, so all the calls ran above the same frame of the real stack.
 */
struct partial_stretch {
	struct cost cost; /* of those calls together */
	u32 first_share;
	u32 end_share;
	u32 first_edge;
	u32 end_edge;
};

struct partial_run {
	u64 time; /* at its start; the costs are right only if the real stack has the same */
	u32 first_stretch;
	u32 end_stretch;
};

/* All zeroes to begin with. */
struct partial {
	enum reduction reduction;
	/* With REDUCE_TO_PAIRS, for each edge of the batch: from a call to its return, or 0. */
	VEC(u16) reaches;
	/* The rest is for REDUCE_TO_COSTS. */
	VEC(struct partial_run) runs;
	VEC(struct partial_stretch) stretches;
	VEC(struct function_share) shares;
	VEC(struct call_edge) edges; /* that remain */
};

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The stacks' work on the decoding threads. A plain call that has returned leaves the stack as it
 * was, whatever that held. So a thread that knows nothing of earlier chunks can pair such calls with
 * their returns, and sum up their costs. What remains for the merge is the returns whose calls came
 * earlier, the calls that are still open, and the few edges that do something unusual.
 */
#ifndef SPT_LIB_STACK_PARTIAL_H
#define SPT_LIB_STACK_PARTIAL_H

#include "lib/stack/pairing.h"

/* What a function's calls in one stretch cost. */
struct function_share {
	u32 function; /* its ID */
	u32 calls;
	packed_cost self;
	packed_cost callees; /* comes off its own cost */
	packed_cost total; /* counts only if the function turns out to have no frame further out */
};

/*
 * Some calls that have returned, and then the edges for the merge: the calls that are still open, and
 * the edge that stopped the pairing. So all the calls ran above the same frame of the real stack.
 */
struct partial_stretch {
	struct cost cost; /* of those calls together */
	bool has_calls;
	u32 first_share;
	u32 end_share;
	u32 first_edge;
	u32 end_edge;
};

struct partial_run {
	u64 time; /* at its start; the clocks are right only if the real stack has the same */
	/* Its calls, or else its stretches. A run that has not been reduced has none. */
	u32 first;
	u32 end;
};

/* All zeroes to begin with. */
struct partial {
	enum reduction reduction;
	VEC(struct partial_run) runs;
	VEC(struct paired_call) calls; /* with REDUCE_TO_CALLS */
	/* With the other reductions. */
	VEC(struct partial_stretch) stretches;
	VEC(struct function_share) shares;
	VEC(struct call_edge) edges; /* that remain */
};

#endif

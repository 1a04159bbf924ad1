/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The plain calls of a run of cached paths, as a decoding thread has listed them for a view. */
#ifndef SPT_LIB_STACK_PAIRED_CALLS_H
#define SPT_LIB_STACK_PAIRED_CALLS_H

#include "lib/stack/stack.h"

/* Time in the upper half and instructions in the lower, so that one addition sums both. */
typedef u64 packed_cost;

/* Calls are listed in the order in which they begin, so each is followed by those within it. */
struct paired_call {
	packed_cost entered; /* since the start of the run */
	packed_cost cost;    /* with all that it called */
	u32 function;	     /* its ID */
	u16 depth;	     /* only the difference between two has a meaning */
	u16 size;	     /* how many calls it has, itself included; 0 if it has not returned */
	/* Both count from the start of the run. */
	u16 first_edge;
	u16 last_edge;
};

static inline struct cost unpack_cost(packed_cost cost)
{
	return (struct cost){ (u32)cost, cost >> 32 };
}

static inline struct function *paired_function(const struct stacks *stacks,
					       const struct paired_call *call)
{
	return stacks->functions.all.items[call->function];
}

#endif

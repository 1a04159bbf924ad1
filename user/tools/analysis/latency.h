/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How long the calls of one function took. Memory grows with the number of distinct values. */
#ifndef SPT_TOOLS_ANALYSIS_LATENCY_H
#define SPT_TOOLS_ANALYSIS_LATENCY_H

#include "lib/stack/stack.h"

struct tally {
	u64 value;
	u64 count;
};

/* All zeroes to begin with. */
struct distribution {
	VEC(struct tally) tallies; /* sorted and unique after latency_settle() */
	size_t nr_settled;
	u64 count;
};

struct latency {
	struct distribution time;
	struct distribution instructions;
	u64 nr_guessed; /* of those, the calls that were open at a guess: see enum guess */
	/* Calls whose duration is unknown. */
	u64 nr_cut;	   /* by a gap */
	u64 nr_unfinished; /* the call or its return is not in the trace */
};

void distribution_add(struct distribution *distribution, u64 value);
u64 distribution_count_above(const struct distribution *distribution, u64 value);
/* Returns the quantile @thousandths / 1000. Call after latency_settle(), and not if empty. */
u64 distribution_quantile(const struct distribution *distribution, unsigned int thousandths);

/* Call from a stack view's leave(). Returns whether the call's duration is known. */
bool latency_add(struct latency *latency, const struct call_stack *stack, bool returned);
void latency_settle(struct latency *latency);
void latency_free(struct latency *latency);

#endif

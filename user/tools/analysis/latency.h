/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How long the calls of one function took. Its memory grows with the distinct lengths only. */
#ifndef SPT_TOOLS_ANALYSIS_LATENCY_H
#define SPT_TOOLS_ANALYSIS_LATENCY_H

#include "lib/stack/stack.h"

struct tally {
	u64 value;
	u64 count;
};

/* All zeroes to begin with. */
struct distribution {
	VEC(struct tally) tallies; /* at the end: distinct, and in order */
	size_t nr_settled;
	u64 count;
};

struct latency {
	struct distribution time;
	struct distribution instructions;
	u64 nr_guessed; /* of those, the calls that were open at a guess: see enum guess */
	/* Calls that have no length. */
	u64 nr_cut;	   /* by a gap */
	u64 nr_unfinished; /* the call or its return is not in the trace */
};

void distribution_add(struct distribution *distribution, u64 value);
u64 distribution_count_above(const struct distribution *distribution, u64 value);
/* The least value that so many thousandths do not exceed. For the end, and not if empty. */
u64 distribution_quantile(const struct distribution *distribution, unsigned int thousandths);

/* For a stack view's leave. Returns whether the top frame's call has a length. */
bool latency_add(struct latency *latency, const struct call_stack *stack, bool returned);
void latency_settle(struct latency *latency);
void latency_free(struct latency *latency);

#endif

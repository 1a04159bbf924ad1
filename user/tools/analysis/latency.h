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

#define MAX_LONGEST_PARTS 10

enum missing_part {
	MISSING_START,
	MISSING_MIDDLE, /* in a gap */
	MISSING_END,
};

struct partial_call {
	enum missing_part missing;
	const struct thread *thread;
	u64 start; /* the time at which it was first seen */
	u64 length;
};

struct thread_end {
	u64 tid;
	u64 time;
};

/* Calls that are only partly in the trace. All zeroes to begin with. */
struct partial_calls {
	struct distribution lengths;
	struct partial_call longest[MAX_LONGEST_PARTS]; /* in order, as far as there are any */
	/* Set by partial_calls_end_trace(). */
	u64 last_time;
	VEC(struct thread_end) ends;
};

/* Call from a stack view's leave(), if latency_add() returned false. */
void partial_calls_add(struct partial_calls *calls, const struct call_stack *stack, bool by_time);
/* Call from a stack view's ending(). Calls that are still open count up to the trace's end. */
void partial_calls_end_trace(struct partial_calls *calls, const struct timeline *timeline);
void partial_calls_free(struct partial_calls *calls);

#endif

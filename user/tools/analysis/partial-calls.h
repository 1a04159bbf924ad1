/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Calls that are only partly in the trace. Their duration is unknown, but that part may be slow. */
#ifndef SPT_TOOLS_ANALYSIS_PARTIAL_CALLS_H
#define SPT_TOOLS_ANALYSIS_PARTIAL_CALLS_H

#include "tools/analysis/latency.h"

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

/* All zeroes to begin with. */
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

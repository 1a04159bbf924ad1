/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Pairs the calls in a run of call edges with their returns. That needs no stack from before, so any
 * thread can do it. It takes only plain edges: calls and tail calls of functions that the stacks have
 * found to be ordinary ones, and the returns of those calls.
 */
#ifndef SPT_LIB_STACK_PAIRING_H
#define SPT_LIB_STACK_PAIRING_H

#include "lib/stack/paired-calls.h"
#include "lib/stack/quick-clock.h"

/* A run with more edges is not paired. So this also bounds how deep the paired calls are nested. */
#define MAX_PAIRED_EDGES 60000

/* The costs of a function's paired calls. */
struct function_sum {
	packed_cost self;
	packed_cost total;
	u32 calls;
};

/* The first one stands for the top frame of the real stack. */
struct paired_frame {
	u32 function; /* 1 + its ID */
	u32 returns_to;
	const struct call_edge *edge; /* that began it */
	union {
		struct paired_call *call;
		packed_cost earlier_total; /* of its function, when it began */
	};
	packed_cost entered;
	packed_cost earlier_callees; /* what the frame below had spent in calls by then */
};

/* One run on its way through pair_plain_edges(). Each array has room for all that it may get. */
struct pairing {
	const struct stacks *stacks;
	const _Atomic u32 *plain_entries;
	u32 nr_functions; /* any that the stacks find after the run has begun count as unknown */
	enum reduction reduction;
	const struct call_edge *first;
	const struct call_edge *edge; /* the next one */
	const struct call_edge *end;
	struct paired_frame *frames;
	struct paired_frame *top;

	/* With REDUCE_TO_CALLS. */
	struct paired_call *next_call;

	/* With REDUCE_TO_COSTS. */
	struct function_sum *sums; /* by paired_frame.function */
	u32 *called;		   /* the end of a list of the sums that are in use */
	packed_cost callees;	   /* what the top frame has spent in calls */

	/* With both. */
	struct moment *now;
	struct time_cursor *cursor;
	struct quick_clock clock;
	u32 origin; /* see start_clock() */
	u64 start_time;
};

/* Begins with no frames, and goes on to the first edge that is not plain, or to the end. */
void pair_plain_edges(struct pairing *pairing);

#endif

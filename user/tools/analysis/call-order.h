/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Numbers calls in the order in which they began, although cached paths let threads run ahead of
 * each other. A call waits here until the merge has passed its start.
 */
#ifndef SPT_TOOLS_ANALYSIS_CALL_ORDER_H
#define SPT_TOOLS_ANALYSIS_CALL_ORDER_H

#include "lib/base/heap.h"
#include "tools/analysis/call-profile.h"

/* What the first pass knows of a call; see struct call_profile. */
struct measured_call {
	u64 sequence;
	struct call_identity identity;
	const struct thread *thread;
	u64 start;
	struct cost cost;
};

struct waiting_call {
	u64 time;      /* of its stream, when it began */
	bool is_whole; /* it has ended meanwhile */
	struct measured_call call;
};

struct call_queue {
	VEC(struct waiting_call) calls;
	size_t head;	/* the first that still waits */
	u64 nr_removed; /* from the front of @calls */
};

/* All zeroes to begin with. */
struct call_order {
	VEC(struct call_queue) by_stream;
	struct heap heads; /* of the queues that are not empty */
	u64 nr_numbered;
};

struct call_ticket {
	size_t stream;
	u64 index;
};

struct call_ticket call_order_add(struct call_order *order, size_t stream, u64 time,
				  const struct measured_call *call);
/* The call must still wait. */
struct waiting_call *call_order_find(struct call_order *order, struct call_ticket ticket);
/* Takes the earliest call, and returns its number. Returns 0 if it comes after @horizon. */
u64 call_order_next(struct call_order *order, struct heap_entry horizon, struct waiting_call *next);
void call_order_free(struct call_order *order);

#endif

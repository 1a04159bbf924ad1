/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The profile of one call: each arc of the control-flow graph that it took, how often, and at what
 * cost. Arcs are shared among calls, so that call profiles can be laid side by side. A call profile
 * grows with the code that the call ran, not with how long it ran.
 */
#ifndef SPT_TOOLS_ANALYSIS_CALL_PROFILE_H
#define SPT_TOOLS_ANALYSIS_CALL_PROFILE_H

#include "tools/analysis/arcs.h"

struct visit {
	const struct arc *arc;
	u32 previous; /* the visit that led to it for the first time; the first one has itself */
	u64 count;
	struct cost cost;
};

/* A visit of a slow call, and the cost that is put down to it. */
struct blame {
	const struct arc *arc;
	u64 count;
	u64 cost;
};

/* Who had the CPU meanwhile. */
struct preemptor {
	const char *comm; /* NULL if the capture does not say; not yet printable */
	u64 pid;
	u64 tid;
	u64 time;
	bool is_first_of_untraced; /* those that came after it are unknown */
};

struct preemptors {
	VEC(struct preemptor) list;
};

/* Tells a call from all others, in whatever order the threads are decoded. */
struct call_identity {
	u32 stack;	  /* its index */
	u64 instructions; /* that had run on it */
};

struct call_profile {
	u64 number;   /* from 1, in the order in which the calls began */
	u64 sequence; /* likewise, but in the order in which the first pass met them */
	u64 rank;     /* see shortlist.h */
	struct call_identity identity;
	const struct thread *thread;
	u64 start;
	struct cost cost;	  /* without the next */
	struct cost tracing;	  /* what spt's own probes added. Their visits have no cost. */
	VEC(struct visit) visits; /* in the order of their first times */
	struct preemptors preemptors;
	VEC(struct blame) blames; /* see compare_slow() */
};

/*
 * Follows the outermost selected calls. All zeroes to begin with, but for @stacks.
 *
 * Whatever a slow call does within a callee that no typical call has, one branch gets the blame. So
 * once the typical calls are known, such a callee's entry is "closed": it takes the cost of all the
 * arcs within it. Only a recursion into a context further out leads out of it again.
 */
struct call_profile_tracker {
	struct stacks *stacks;
	struct arcs arcs;
	VEC(struct follower *) spare;
	u64 nr_calls;
	u32 nr_typical_arcs; /* unless this is 0, entries from this ID on are closed */
	VEC(u32) nr_open;    /* by function: its frames whose contexts are not closed */
};

/* For the stack view's callbacks of these names. They use stack->data. */
void call_profile_enter(struct call_profile_tracker *tracker, struct call_stack *stack);
void call_profile_steps(struct call_profile_tracker *tracker, struct call_stack *stack,
			const struct step *steps, size_t count);
void call_profile_event(struct call_profile_tracker *tracker, struct call_stack *stack,
			const struct flow_event *event);
void call_profile_switch(struct call_profile_tracker *tracker, struct call_stack *to);
/*
 * Returns the call profile if it is the outermost call that ends. It lasts until the next one
 * begins.
 */
const struct call_profile *call_profile_leave(struct call_profile_tracker *tracker,
					      struct call_stack *stack);
void call_profile_tracker_free(struct call_profile_tracker *tracker);

/* @copy is zeroed, or holds another call profile. It gets no blames. */
void call_profile_copy(struct call_profile *copy, const struct call_profile *call_profile);
void call_profile_free(struct call_profile *call_profile);
void preemptors_add(struct preemptors *preemptors, struct preemptor preemptor);

#endif

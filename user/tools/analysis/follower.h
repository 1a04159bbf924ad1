/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* How code that runs is booked in a call's profile. For call-profile.c and its fast path. */
#ifndef SPT_TOOLS_ANALYSIS_FOLLOWER_H
#define SPT_TOOLS_ANALYSIS_FOLLOWER_H

#include "tools/analysis/call-profile.h"

/* The context that the frame at this depth has replaced. */
struct outer_context {
	const struct arc *context;
	size_t depth;
};

/* One thread's state while it is in a call. */
struct follower {
	struct call_profile call_profile;
	VEC(u32) visit_of_arc; /* 1 + its index */
	const struct arc *context;
	VEC(struct outer_context) outer_contexts; /* frames within a closed entry have none */
	u32 last;				  /* visit */
	struct cost carried;			  /* of code that has not come to a branch yet */
	/* Up to when its time has been booked, and where it ran then. */
	u64 time;
	const struct stream *stream;
	u64 tid;
	bool is_preempted;
	/* The interrupt that it is in: the depth of its frame, or else that it paused the trace. */
	size_t interrupt_depth;
	bool is_interrupted;
	struct arc interrupt;
	struct cost interrupt_cost;
	/* The last thing to run was a breakpoint of spt's. The instruction under it runs in a slot. */
	bool follows_breakpoint;
};

/* Returns the stack's follower, after booking the time that the thread has waited. */
struct follower *follower_catch_up(struct call_profile_tracker *tracker,
				   const struct call_stack *stack);
/* Returns the ID of the arc that @step ends, which must have a branch. */
u32 follower_find_arc(struct call_profile_tracker *tracker, const struct follower *follower,
		      const struct step *step);
/* In place of follower_end_arc(), where the follower needs no arcs. */
void follower_end_summed(struct follower *follower);
/* Returns 1 + the index of the new visit. */
u32 follower_first_visit(struct call_profile_tracker *tracker, struct follower *follower, u32 arc);

static inline bool has_many_ways(enum branch_kind kind)
{
	return kind == BRANCH_INDIRECT_JUMP || kind == BRANCH_INDIRECT_CALL;
}

static inline bool is_closed(const struct call_profile_tracker *tracker, const struct arc *entry)
{
	return tracker->nr_typical_arcs && entry->id >= tracker->nr_typical_arcs && entry->context;
}

static inline bool follower_needs_arcs(const struct call_profile_tracker *tracker,
				       const struct follower *follower)
{
	return !follower->interrupt_depth && !is_closed(tracker, follower->context);
}

/* Returns the index of the visit. */
static inline u32 add_visit(struct call_profile_tracker *tracker, struct follower *follower,
			    u32 arc, struct cost cost)
{
	u32 number = arc < follower->visit_of_arc.count ? follower->visit_of_arc.items[arc] : 0;
	struct visit *visit;

	if (unlikely(!number))
		number = follower_first_visit(tracker, follower, arc);
	visit = &follower->call_profile.visits.items[number - 1];
	visit->count++;
	cost_add(&visit->cost, cost);
	return number - 1;
}

static inline void follower_run(struct follower *follower, u64 instructions, u64 end_time)
{
	cost_add(follower->interrupt_depth ? &follower->interrupt_cost : &follower->carried,
		 (struct cost){ instructions, end_time - follower->time });
	follower->time = end_time;
	follower->follows_breakpoint = false;
}

/* The code that has run since the last branch is that of @arc. */
static inline void follower_end_arc(struct call_profile_tracker *tracker, struct follower *follower,
				    u32 arc)
{
	follower->last = add_visit(tracker, follower, arc, follower->carried);
	follower->carried = (struct cost){};
}

#endif

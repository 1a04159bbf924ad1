/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The second pass: follows the graph through one sync interval of a segment, a block at a time. It
 * handles every event, and is the reference that the fast path in count.c must agree with.
 */
#ifndef SPT_LIB_FLOW_WALKER_H
#define SPT_LIB_FLOW_WALKER_H

#include "lib/flow/worker.h"

enum walker_state {
	WALKER_IDLE, /* tracing is off, or the flow is lost */
	WALKER_RUNNING,
	WALKER_DONE, /* at the end of the interval */
};

struct walker {
	struct flow_worker *worker;
	struct flow_batch *batch; /* NULL unless steps and events are listed */
	struct return_stack *returns;
	enum walker_state state;
	bool entered_guest; /* the last instruction was a VM entry that turned tracing off */
	u32 at;
	const struct trace_event *trace_event; /* the next one */
	u32 block;			       /* about to run */
	u64 address;
	u64 instructions;
	u32 travelled; /* bytes of code since the last trace event, in a distance-based segment */
	const struct context_range *context_range; /* of the last trace event taken */
	u32 *last_entry;		   /* of the cached paths that led to its block, or NULL */
	const struct timestamp *timestamp; /* the first that is not yet listed */
	/* State of Brent's cycle detection, which finds loops that produce no trace. */
	u32 idle_blocks;
	u32 idle_mark;
	/* The return address of a system call or an interrupt that led to unknown code, or 0. */
	u64 way_back;
	/* Once a version of the code has run, no version from before this time is chosen. */
	u64 earliest_time;
	struct trial *trial; /* only in a lookahead that tries out versions */
	/* Why a function returned false. */
	enum gap_cause cause;
	const char *detail;
	u64 doubted; /* the address of a gap that decoding can continue straight past, or 0 */
};

/* The detail of a compressed return whose call is not known. */
extern const char walker_unknown_return[];

/* A zeroed walker with its first three members set is ready for walker_begin(). */
void walker_begin(struct walker *walker, u32 interval);

/* Both return false where the flow cannot be followed. The caller must then handle a gap. */
bool walker_step(struct walker *walker);
bool walker_run(struct walker *walker);
/* The walkers for RULES_ATOMS and RULES_DISTANCES: one step, or all of the interval. */
bool atoms_walk(struct walker *walker, bool one_step);
bool distance_walk(struct walker *walker, bool one_step);

/* Takes the next trace event, a target, as the place where the flow goes on. */
void walker_resume_at_target(struct walker *walker);
/* Passes over the next trace event. A note is still listed. */
void walker_skip_trace_event(struct walker *walker);
/* Updates the walker after the fast path has changed @at, @trace_event, @block and @returns. */
bool walker_catch_up(struct walker *walker);
/* A copy that lists nothing and knows no returns, for looking ahead. */
struct walker walker_lookahead(const struct walker *walker);

struct flow_event *walker_list_event(struct walker *walker, enum flow_event_kind kind);

static inline u32 event_index(const struct walker *walker)
{
	return walker->trace_event - walker->worker->segment.trace_events.items;
}

static inline const struct control_event *next_control(const struct walker *walker)
{
	return &walker->worker->segment.controls.items[walker->trace_event->control];
}

/* Walks a whole interval. Adds each gap to @batch, and resumes as soon as is safe. */
void walk_interval(struct walker *walker, struct flow_batch *batch, u32 interval);
/* The same for the worker's whole segment. */
void walk_with_recovery(struct flow_worker *worker, struct flow_batch *batch);

/* The time of the walker's place in the trace, on the sideband's clock. */
u64 walker_time(const struct walker *walker);
/* Replaces the current block, a versioned one, with the version of the code that ran. */
void walker_choose_version(struct walker *walker);
/*
 * Resolves the last step's target if it is a versioned block. Call this before a control event
 * redirects execution, because the target will then not run and be resolved as usual.
 */
void walker_settle_last_step(struct walker *walker);

#endif

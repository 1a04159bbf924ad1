/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The second pass: follows the graph through one interval of a segment, a block at a time.
 * It handles every event, and so defines the result that the quicker count must equal.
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
	u32 at;
	const struct trace_event *trace_event; /* the next one */
	u32 block;			       /* about to run */
	u64 address;
	u64 instructions;
	u32 travelled; /* bytes of code since the last trace event, in a distance-based segment */
	const struct context_range *context_range; /* of the last trace event taken */
	const struct timestamp *timestamp;	   /* the first that is not yet listed */
	/* Brent's test for a loop that needs no trace. */
	u32 idle_blocks;
	u32 idle_mark;
	/* Where a system call or an interrupt that led to no code should come back to, or 0. */
	u64 way_back;
	/* Code is never older than a version that has been seen to run. */
	u64 earliest_time;
	struct trial *trial; /* only in a lookahead that tries out versions */
	/* Why a function returned false. */
	enum gap_cause cause;
	const char *detail;
	u64 doubted; /* if the flow can go on all the same: the address that the gap is at */
};

/* The detail of a compressed return whose call is not known. */
extern const char walker_unknown_return[];

/* A zeroed walker with its first three members set is ready for walker_begin(). */
void walker_begin(struct walker *walker, u32 interval);

/* Both return false where the flow cannot be followed; then a gap must be dealt with. */
bool walker_step(struct walker *walker);
bool walker_run(struct walker *walker);

/* Takes the next trace event, a target, as the place where the flow goes on. */
void walker_resume_at_target(struct walker *walker);
/* Passes over the next trace event. A note is still listed. */
void walker_skip_trace_event(struct walker *walker);
/* After @at, @trace_event, @block and @returns were moved on without the walker. */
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

#endif

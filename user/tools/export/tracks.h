/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the exports with a timeline share: a track for each call stack, its clock and its slices. */
#ifndef SPT_TOOLS_EXPORT_TRACKS_H
#define SPT_TOOLS_EXPORT_TRACKS_H

#include "tools/export/slices.h"
#include "lib/stack/paired-calls.h"
#include "tools/views/figures.h"

/* Perfetto reads no more than 255 levels, and an event takes one. Deeper calls are only counted. */
#define MAX_TRACK_DEPTH 250

struct track {
	char *name;		     /* NULL until the track is used */
	const struct thread *thread; /* NULL for what ran on a stream under no known thread */
	u64 calls;
	VEC(u64) calls_before; /* by depth */
};

/* A gap, an ftrace event or a note. */
struct mark {
	u64 time;
	const char *category;
	char *name;
	char *text;
};

#define CATEGORY_GAP "gap"

/* A stack view with tracks. */
struct tracks {
	struct stacks stacks;
	/* Takes over the mark's texts. */
	void (*mark)(struct stacks *stacks, const struct call_stack *stack, struct mark mark);
	VEC(struct track) all; /* by stack_index() */
	u64 calls;
	u64 too_deep;
};

/* What a track's clock counts. */
static inline enum unit clock_unit(const struct trace *trace)
{
	return time_unit(trace, false);
}

/* Converts a length of time. */
static inline u64 clock_length(const struct trace *trace, u64 time)
{
	return in_unit(trace, clock_unit(trace), time);
}

/* What the clock of a stack with these counters shows. */
static inline u64 track_clock(const struct stacks *stacks, u64 time, u64 instructions)
{
	const struct trace *trace = stacks->timeline->trace;

	if (trace->origin == UNKNOWN_TIME)
		return instructions;
	time -= min(time, trace->origin);
	return trace->clock_hz ? mul_div(time, NSEC_PER_SEC, trace->clock_hz) : time;
}

static inline u64 clock_now(const struct stacks *stacks, const struct call_stack *stack)
{
	return track_clock(stacks, stack->counters.time, stack->counters.instructions);
}

/* A length before clock_length() has converted it. */
static inline u64 raw_length(const struct trace *trace, struct cost cost)
{
	return trace->origin == UNKNOWN_TIME ? cost.instructions : cost.time;
}

/* Zero @tracks and set its mark() first. The event and gap callbacks of @ops are replaced. */
void tracks_init(struct tracks *tracks, struct stack_view ops);
struct track *track_of(struct tracks *tracks, const struct call_stack *stack);
void tracks_free(struct tracks *tracks);

void mark_free(struct mark *mark);

/* For a stack view's enter and leave. Both return false if the frame is too deep. */
static __always_inline bool track_enter(struct tracks *tracks, const struct call_stack *stack)
{
	struct track *track = vec_slot(&tracks->all, stack_index(&tracks->stacks, stack));
	bool fits = stack_depth(stack) <= MAX_TRACK_DEPTH;

	if (unlikely(!track->name))
		track_of(tracks, stack);
	if (fits)
		*vec_push(&track->calls_before) = track->calls;
	track->calls++;
	tracks->calls++;
	tracks->too_deep += !fits;
	return fits;
}

static __always_inline bool track_leave(struct tracks *tracks, const struct call_stack *stack,
					bool returned, struct slice *slice)
{
	const struct stacks *stacks = &tracks->stacks;
	struct track *track = &tracks->all.items[stack_index(stacks, stack)];
	const struct frame *frame = top_frame(stack);
	u64 start = track_clock(stacks, frame->entered.time, frame->entered.instructions);

	if (stack_depth(stack) > MAX_TRACK_DEPTH)
		return false;
	*slice = (struct slice){
		.time = start,
		.instruction = frame->entered.instructions,
		.length = { clock_now(stacks, stack) - start, top_cost(stack).instructions },
		.calls = track->calls - *vec_last(&track->calls_before),
		.function = frame->function,
		.depth = --track->calls_before.count,
		.flags = (is_call(frame) ? 0 : SLICE_START_UNSEEN) |
			 (has_ended(stack, returned) ? 0 : SLICE_END_UNSEEN) |
			 (frame->kind == FRAME_INTERRUPT ? SLICE_ASYNCHRONOUS : 0) |
			 (stack->frames.count > stack->nr_doubtful ? 0 : SLICE_SPANS_GAP),
	};
	return true;
}

/* For a stack view's takes_call, which has been offered @first. @call is that, or one within it. */
static __always_inline void paired_slice(struct slice *slice, const struct stacks *stacks,
					 const struct call_stack *stack,
					 const struct paired_call *first,
					 const struct paired_call *call)
{
	struct cost entered = unpack_cost(call->entered - first->entered);
	struct cost cost = unpack_cost(call->cost);
	u64 start, end;

	cost_add(&entered, (struct cost){ stack->counters.instructions, stack->counters.time });
	start = track_clock(stacks, entered.time, entered.instructions);
	end = track_clock(stacks, entered.time + cost.time,
			  entered.instructions + cost.instructions);
	*slice = (struct slice){
		.time = start,
		.instruction = entered.instructions,
		.length = { end - start, cost.instructions },
		.calls = call->size,
		.function = paired_function(stacks, call),
		.depth = stack_depth(stack) + call->depth - first->depth,
	};
}

static inline void track_count_calls(struct tracks *tracks, const struct call_stack *stack,
				     u64 count)
{
	tracks->all.items[stack_index(&tracks->stacks, stack)].calls += count;
	tracks->calls += count;
}

#endif

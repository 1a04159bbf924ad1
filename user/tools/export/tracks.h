/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the exports with a timeline share: a track for each call stack, its clock and its slices. */
#ifndef SPT_TOOLS_EXPORT_TRACKS_H
#define SPT_TOOLS_EXPORT_TRACKS_H

#include "tools/export/slices.h"
#include "lib/stack/stack.h"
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
static inline u64 clock_at(const struct stacks *stacks, u64 time, u64 instructions)
{
	const struct trace *trace = stacks->timeline->trace;

	if (trace->origin == UNKNOWN_TIME)
		return instructions;
	time -= min(time, trace->origin);
	return trace->clock_hz ? mul_div(time, NSEC_PER_SEC, trace->clock_hz) : time;
}

static inline u64 clock_now(const struct stacks *stacks, const struct call_stack *stack)
{
	return clock_at(stacks, stack->counters.time, stack->counters.instructions);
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
	u64 start = clock_at(stacks, frame->entered.time, frame->entered.instructions);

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

#endif

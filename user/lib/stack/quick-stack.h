/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* For loops over path references: a stack and its clocks in registers. See fast-path.c. */
#ifndef SPT_LIB_STACK_QUICK_STACK_H
#define SPT_LIB_STACK_QUICK_STACK_H

#include "lib/stack/frames.h"

/* The layout of struct cost, and of the start of struct counters. */
typedef u64 cost_pair __attribute__((vector_size(16), aligned(8), may_alias));

#define PAIR(cost) (*(cost_pair *)&(cost))

struct quick_stack {
	struct frame *top;
	/* Frames above the first may be popped, and those below the second may be pushed on. */
	const struct frame *floor;
	const struct frame *ceiling;
	bool books;	  /* the frames above the floor are selected ones */
	bool is_filtered; /* the selection may name a function, whose frames go the long way */
};

/* The fast path may pop only frames that it pushed: older ones may have begun before a gap. */
static __always_inline struct quick_stack hold(const struct call_stack *stack, bool is_unwatched)
{
	struct frame *top = top_frame(stack);
	bool may_push = is_unwatched && top->kind != FRAME_THUNK;

	return (struct quick_stack){ top, top,
				     may_push ? stack->frames.items + stack->frames.capacity - 1 :
						top,
				     true, false };
}

/* The same where the selection may leave out some calls. @is_unwatched holds within it. */
static __always_inline struct quick_stack
hold_filtered(const struct stacks *stacks, const struct call_stack *stack, bool is_unwatched)
{
	bool books = stack_depth(stack) && stack_depth(stack) < stacks->max_depth;
	struct quick_stack quick =
		hold(stack, !books || (is_unwatched && !stacks->selection->depth));

	quick.books = books;
	quick.is_filtered = true;
	return quick;
}

static __always_inline void let_go(struct call_stack *stack, const struct quick_stack *quick,
				   cost_pair now)
{
	stack->frames.count = quick->top + 1 - stack->frames.items;
	PAIR(stack->counters) = now;
}

static __always_inline bool may_enter(const struct quick_stack *quick,
				      const struct call_stack *stack,
				      const struct function *function)
{
	return function && (!quick->books || function->stack == stack) &&
	       !(quick->is_filtered && function->wanted);
}

static __always_inline bool push(struct quick_stack *quick, const struct call_stack *stack,
				 enum frame_kind kind, struct function *function, u32 call,
				 u32 returns_to, cost_pair now)
{
	if (unlikely(!may_enter(quick, stack, function) || quick->top >= quick->ceiling))
		return false;
	fill_frame(++quick->top, kind, function, call, returns_to);
	PAIR(quick->top->entered) = now;
	if (quick->books) {
		function->nr_frames++;
		function->calls++;
	}
	return true;
}

static __always_inline void pop(struct quick_stack *quick, cost_pair now)
{
	struct function *function = quick->top->function;
	cost_pair cost = now - PAIR(quick->top->entered);

	quick->top--;
	if (!quick->books)
		return;
	if (!--function->nr_frames)
		PAIR(function->total) += cost;
	PAIR(function->self) += cost;
	PAIR(quick->top->function->self) -= cost;
}

static __always_inline bool take_return(struct quick_stack *quick, u32 to, cost_pair now)
{
	if (unlikely(quick->top->returns_to != to))
		return false;
	while (likely(quick->top > quick->floor)) {
		bool is_last = quick->top->kind != FRAME_TAIL;

		pop(quick, now);
		if (is_last)
			return true;
	}
	return false;
}

static __always_inline bool take_jump(struct quick_stack *quick, const struct call_stack *stack,
				      struct function *function, cost_pair now)
{
	const struct frame *base = tail_call_base(quick->top, function);
	u32 returns_to = base->returns_to;

	if (unlikely(base != quick->top)) {
		if (base < quick->floor || !may_enter(quick, stack, function) ||
		    base >= quick->ceiling)
			return false;
		while (quick->top > base)
			pop(quick, now);
	}
	return push(quick, stack, FRAME_TAIL, function, NOWHERE, returns_to, now);
}

static __always_inline bool take_edge(struct quick_stack *quick, const struct call_stack *stack,
				      const struct call_edge *edge, const struct target *targets,
				      u32 to, cost_pair now)
{
	if (edge->kind == CALL_EDGE_RETURN)
		return take_return(quick, to, now);
	if (edge->kind == CALL_EDGE_CALL)
		return push(quick, stack, FRAME_CALLED, targets[to].entry, edge->from,
			    edge->returns_to, now);
	if (unlikely(edge->kind == CALL_EDGE_OTHER))
		return false;
	if (targets[to].extent == edge->extent)
		return true;
	if (likely(targets[to].entry))
		return take_jump(quick, stack, targets[to].entry, now);
	/* From a part back into its function. */
	return targets[to].extent && targets[to].extent == targets[edge->from].extent;
}

/* In path references. A big program has more summaries than fit the nearest caches. */
#define PREFETCH_DISTANCE 8L

/* Fetches the summary of a path that comes soon, with the @extra bytes before it and more after. */
static __always_inline void prefetch_summaries(const struct path_summaries *summaries,
					       const u32 *path_ref, const u32 *end, size_t extra)
{
	const char *summary;

	if (unlikely(end - path_ref <= 2 * PREFETCH_DISTANCE))
		return;
	__builtin_prefetch(&summaries->by_ref[path_ref[2 * PREFETCH_DISTANCE]]);
	summary = (const char *)summary_of(summaries, path_ref[PREFETCH_DISTANCE]);
	__builtin_prefetch(summary - extra);
	if (extra)
		__builtin_prefetch(summary - extra + 64);
}

/* The thread's clocks along the present line of the time curve. */
struct quick_clock {
	cost_pair start;
	u64 rate;     /* of its time, in fixed point */
	u64 length;   /* in instructions */
	u64 position; /* of the start */
};

/* Both move @now on to @position, and give the clocks from there on. */
struct quick_clock read_clock(const struct call_stack *stack, struct moment *now,
			      struct time_cursor *cursor, u64 instructions, u64 position);
struct quick_clock next_clock(const struct call_stack *stack, struct moment *now,
			      struct time_cursor *cursor, u64 instructions, u64 position);
/* For an edge that take_edge() has refused, once the stack has been let go. */
void take_long_way(struct stacks *stacks, struct call_stack *stack, const struct call_edge *edge,
		   u32 to);

#endif

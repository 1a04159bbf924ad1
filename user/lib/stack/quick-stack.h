/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * For loops over many call edges: takes the plain ones with the stack's state in registers, and
 * tells no view. The rules are those of frames.h.
 */
#ifndef SPT_LIB_STACK_QUICK_STACK_H
#define SPT_LIB_STACK_QUICK_STACK_H

#include "lib/stack/quick-clock.h"

struct quick_stack {
	struct frame *top;
	/* Frames above the first may be popped, and those below the second may be pushed on. */
	const struct frame *floor;
	const struct frame *ceiling;
	bool books;	  /* the frames above the floor are selected ones */
	bool is_filtered; /* the selection may name a function, whose frames go the long way */
};

/* The fast path may pop only frames that it pushed: older ones may have begun before a gap. */
static __always_inline struct quick_stack hold(const struct call_stack *stack)
{
	struct frame *top = top_frame(stack);
	bool may_push = top->kind != FRAME_THUNK;

	return (struct quick_stack){ top, top,
				     may_push ? stack->frames.items + stack->frames.capacity - 1 :
						top,
				     .books = true };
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
	if (quick->books)
		book_entry(function, true);
	return true;
}

static __always_inline void pop(struct quick_stack *quick, cost_pair now)
{
	struct function *function = quick->top->function;
	cost_pair cost = now - PAIR(quick->top->entered);

	quick->top--;
	if (quick->books)
		book_exit(function, quick->top->function, cost);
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

enum jump_effect {
	JUMP_STAYS,  /* in its function, or goes to a thunk or between that and one of its parts */
	JUMP_ENTERS, /* a tail call */
	JUMP_UNKNOWN,
};

/* For an edge that is neither a call nor a return. */
static __always_inline enum jump_effect effect_between(const struct call_edge *edge,
						       const struct target *source,
						       const struct target *target)
{
	if (edge->kind == CALL_EDGE_JUMP && target->entry)
		return JUMP_ENTERS;
	if (unlikely(edge->kind == CALL_EDGE_OTHER || !source->extent))
		return JUMP_UNKNOWN;
	if (source->extent == target->extent || target->extent == &any_thunk)
		return target->entry ? JUMP_UNKNOWN : JUMP_STAYS;
	return target->entry ? JUMP_ENTERS : JUMP_UNKNOWN;
}

static __always_inline enum jump_effect effect_of_jump(const struct call_edge *edge,
						       const struct target *targets, u32 to)
{
	return effect_between(edge, &targets[edge->from], &targets[to]);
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
	if (effect_of_jump(edge, targets, to) == JUMP_ENTERS)
		return take_jump(quick, stack, targets[to].entry, now);
	return effect_of_jump(edge, targets, to) == JUMP_STAYS;
}

/* Fetches the summary of a path that comes soon, with the @extra bytes before it. */
static __always_inline void prefetch_summary(const struct path_summaries *summaries,
					     const struct path_ref *ref, size_t extra)
{
	const char *start = (const char *)summary_of(summaries, ref + PREFETCH_REFS) - extra;

	__builtin_prefetch(start);
	__builtin_prefetch(start + 64);
}

#endif

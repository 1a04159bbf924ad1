/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Pushes and pops frames, and books their costs. */
#ifndef SPT_TIMELINE_FRAMES_H
#define SPT_TIMELINE_FRAMES_H

#include <stdint.h>

#include "timeline/stack.h"

#define NO_BASE (SIZE_MAX / 2)

/* Follows a turn. The stack must not be empty, and may become so. */
void stack_take_turn(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to);
/* Makes sure that the stack has a place for @block, which is about to run. */
void stack_arrive(struct stacks *stacks, struct call_stack *stack, u32 block);

/* Makes room for one more frame. */
void frames_grow(struct stacks *stacks, struct call_stack *stack);
/* Makes @function count its selected frames among the first @depth of @stack. */
void frames_recount(const struct call_stack *stack, struct function *function, size_t depth);

/* The frame on top has been filled in. */
static __always_inline void announce_frame(struct stacks *stacks, struct call_stack *stack,
					   struct function *function, bool called)
{
	size_t index = stack->frames.count - 1;

	if (unlikely(function->wanted) && stack->base == NO_BASE)
		stack->base = index;
	if (unlikely(index - stack->base >= stacks->max_depth))
		return;
	if (unlikely(function->stack != stack))
		frames_recount(stack, function, index);
	function->nr_frames++;
	function->calls += called;
	if (stacks->ops.enter)
		stacks->ops.enter(stacks, stack);
}

static __always_inline void fill_frame(struct frame *frame, enum frame_kind kind,
				       struct function *function, u32 call, u32 returns_to)
{
	frame->function = function;
	frame->call = call;
	frame->returns_to = returns_to;
	frame->landing = NOWHERE;
	frame->kind = kind;
	frame->finished = false;
	frame->suspended = false;
}

/* The top frame must not be a thunk's. */
static __always_inline void push_frame(struct stacks *stacks, struct call_stack *stack,
				       enum frame_kind kind, struct function *function, u32 call,
				       u32 returns_to)
{
	struct frame *frame;

	if (unlikely(stack->frames.count == stack->frames.capacity))
		frames_grow(stacks, stack);
	frame = &stack->frames.items[stack->frames.count++];
	fill_frame(frame, kind, function, call, returns_to);
	frame->entered = stack->mileage;
	if (kind != FRAME_THUNK)
		announce_frame(stacks, stack, function, kind < FRAME_INFERRED);
}

static __always_inline void book_frame(struct stacks *stacks, struct call_stack *stack,
				       size_t index)
{
	const struct frame *frame = &stack->frames.items[index];
	struct function *function = frame->function;
	struct cost cost = top_cost(stack);

	if (unlikely(function->stack != stack))
		frames_recount(stack, function, index + 1);
	if (!--function->nr_frames)
		cost_add(&function->total, cost);
	cost_add(&function->self, cost);
	if (likely(index != stack->base))
		cost_subtract(&frame[-1].function->self, cost);
	else
		cost_add(&stacks->selected, cost);
}

/* The top frame must not be a thunk's. */
static __always_inline void pop_frame(struct stacks *stacks, struct call_stack *stack,
				      bool returned)
{
	size_t index = stack->frames.count - 1;

	if (likely(index - stack->base < stacks->max_depth)) {
		book_frame(stacks, stack, index);
		if (stacks->ops.leave)
			stacks->ops.leave(stacks, stack, returned);
		if (unlikely(index == stack->base) && stack->frames.items[index].function->wanted)
			stack->base = NO_BASE;
	}
	stack->frames.count = index;
	if (unlikely(stack->nr_doubtful > index))
		stack->nr_doubtful = index;
}

/* Pops frames of any kind until @depth are left. */
void frames_unwind(struct stacks *stacks, struct call_stack *stack, size_t depth, bool returned);
/* If a call is on its way through a thunk, gives the thunk a frame after all. */
void frames_settle(struct stacks *stacks, struct call_stack *stack);
/* Whether the block @call is followed by the block @to. */
bool call_returns_to(struct stacks *stacks, u32 call, u32 to);

static inline bool top_is(const struct call_stack *stack, enum frame_kind kind)
{
	return stack->frames.count && top_frame(stack)->kind == kind;
}

/*
 * A jump to the start of a function takes the place of the last such jump's, so that a loop of them
 * does not pile up. But what a stub leads to stays, since that is what the program called.
 */
static inline bool is_replaced_by_tail_call(const struct frame *top)
{
	return top->kind == FRAME_TAIL &&
	       (top->function->role == ROLE_STUB || top[-1].function->role != ROLE_STUB);
}

static inline void push_tail_call(struct stacks *stacks, struct call_stack *stack,
				  struct function *function)
{
	u32 returns_to = top_frame(stack)->returns_to;

	if (is_replaced_by_tail_call(top_frame(stack)))
		pop_frame(stacks, stack, true);
	push_frame(stacks, stack, FRAME_TAIL, function, NOWHERE, returns_to);
}

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Pushes and pops frames, and adds their costs to their functions. */
#ifndef SPT_LIB_STACK_FRAMES_H
#define SPT_LIB_STACK_FRAMES_H

#include <stdint.h>

#include "lib/stack/stack.h"

#define NO_BASE (SIZE_MAX / 2)

/* A longer chain of tail calls is not searched for a function that repeats. */
#define MAX_TAIL_CALLS 256

/* A copy of frames, to be restored on another stack. */
struct saved_frames {
	VEC(struct frame) frames;
};

/* Registers @stack, which must be zeroed. */
void stacks_add(struct stacks *stacks, struct call_stack *stack);
/*
 * These three process the steps, events and gaps that deferred.c passes on. stacks_take_steps()
 * returns the number of steps that it processed. With @may_wait, it stops before a switch to a
 * goroutine that has not parked yet.
 */
size_t stacks_take_steps(struct stacks *stacks, const struct moment *now, const struct step *steps,
			 size_t count, bool may_wait);
void stacks_take_event(struct stacks *stacks, const struct moment *now,
		       const struct flow_event *event);
void stacks_take_gap(struct stacks *stacks, const struct moment *now, const struct gap *gap);
/*
 * Follows a call edge, and returns the stack on which execution continues. @stack must not be
 * empty, but the returned stack may be.
 */
struct call_stack *stack_take_edge(struct stacks *stacks, struct call_stack *stack, u32 from,
				   u32 to);
/* Makes sure that the stack has a frame for @block, which is about to run. */
void stack_arrive(struct stacks *stacks, struct call_stack *stack, u32 block);

/* Makes room for one more frame. */
void frames_grow(struct stacks *stacks, struct call_stack *stack);
/* Recomputes @function's nr_frames from the selected frames among the first @depth of @stack. */
void frames_recount(const struct call_stack *stack, struct function *function, size_t depth);

/* How many selected frames @function has on @stack. */
static inline u32 count_frames(const struct call_stack *stack, struct function *function)
{
	if (unlikely(function->stack != stack))
		frames_recount(stack, function, stack->frames.count);
	return function->nr_frames;
}

/* The layout of struct cost, and of the start of struct counters. */
typedef u64 cost_pair __attribute__((vector_size(16), aligned(8), may_alias));

#define PAIR(cost) (*(cost_pair *)&(cost))

/* These two are the whole rule for what a frame adds to the costs of its function. */
static __always_inline void book_entry(struct function *function, bool is_call)
{
	function->nr_frames++;
	function->calls += is_call;
}

/* @caller is NULL if the frame is the first selected one. */
static __always_inline void book_exit(struct function *function, struct function *caller,
				      cost_pair cost)
{
	if (likely(!--function->nr_frames))
		PAIR(function->total) += cost;
	PAIR(function->self) += cost;
	if (likely(caller))
		PAIR(caller->self) -= cost;
}

/* Counts the new top frame and reports it to the view, if it is selected. */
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
	book_entry(function, called);
	if (stacks->ops.enter)
		stacks->ops.enter(stacks, stack);
}

static __always_inline void fill_frame(struct frame *frame, enum frame_kind kind,
				       struct function *function, u32 call, u32 returns_to)
{
	frame->function = function;
	frame->call = call;
	frame->returns_to = returns_to;
	frame->kind = kind;
	frame->called_setjmp = false;
	frame->finished = false;
	frame->suspended = false;
	frame->unwound = false;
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
	frame->entered = stack->counters;
	if (kind == FRAME_INTERRUPT || kind == FRAME_TRAP)
		frame->resume = stack->resume;
	if (kind != FRAME_THUNK)
		announce_frame(stacks, stack, function, kind < FRAME_INFERRED);
}

static __always_inline void book_frame(struct stacks *stacks, struct call_stack *stack,
				       size_t index)
{
	const struct frame *frame = &stack->frames.items[index];
	struct function *function = frame->function;
	cost_pair cost = PAIR(stack->counters) - PAIR(frame->entered);

	if (unlikely(function->stack != stack))
		frames_recount(stack, function, index + 1);
	book_exit(function, index == stack->base ? NULL : frame[-1].function, cost);
	if (unlikely(index == stack->base))
		PAIR(stacks->selected) += cost;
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
	if (unlikely(stack->nr_guessed > index))
		stack->nr_guessed = index;
}

/* Pops frames of any kind until @depth are left. */
void frames_unwind(struct stacks *stacks, struct call_stack *stack, size_t depth, bool returned);
/* The same, for frames that an exception or a long jump unwinds. */
void frames_abandon(struct stacks *stacks, struct call_stack *stack, size_t depth);
/* Marks the current frames of @stack as a guess: the trace also allows others. */
void frames_guess(struct stacks *stacks, struct call_stack *stack, enum guess guess);
/* Copies the user-mode frames, except for the bottom @depth frames of the stack. */
void frames_save(const struct call_stack *stack, size_t depth, struct saved_frames *saved);
void frames_restore(struct stacks *stacks, struct call_stack *stack,
		    const struct saved_frames *saved);
/* If the top frame is a call still passing through a thunk, makes it an ordinary frame. */
void frames_settle(struct stacks *stacks, struct call_stack *stack);
/* Whether the block @call is followed by the block @to. */
bool call_returns_to(struct names *names, u32 call, u32 to);

static inline bool top_is(const struct call_stack *stack, enum frame_kind kind)
{
	return stack->frames.count && top_frame(stack)->kind == kind;
}

/*
 * The frame above which a tail call of @function is pushed. That is usually @top. If the chain of
 * tail calls already holds @function, the chain is cut back to just below it, so that a loop of
 * tail calls does not grow the stack.
 */
static __always_inline const struct frame *tail_call_base(const struct frame *top,
							  const struct function *function)
{
	for (const struct frame *frame = top; frame->kind == FRAME_TAIL; frame--) {
		if (frame->function == function || frame->function->role == ROLE_RESOLVER)
			return frame - 1;
		if (unlikely(top - frame == MAX_TAIL_CALLS))
			return top - 1;
	}
	return top;
}

static inline void push_tail_call(struct stacks *stacks, struct call_stack *stack,
				  struct function *function)
{
	const struct frame *base = tail_call_base(top_frame(stack), function);
	u32 returns_to = base->returns_to;

	while (top_frame(stack) > base)
		pop_frame(stacks, stack, true);
	push_frame(stacks, stack, FRAME_TAIL, function, NOWHERE, returns_to);
}

/* Fails unless @to is where the top frame returns to. That ends its chain of tail calls too. */
static __always_inline bool take_plain_return(struct stacks *stacks, struct call_stack *stack,
					      u32 to)
{
	bool is_tail;

	if (top_frame(stack)->returns_to != to || to == NOWHERE)
		return false;
	do {
		is_tail = top_frame(stack)->kind == FRAME_TAIL;
		pop_frame(stacks, stack, true);
	} while (is_tail);
	return true;
}

#endif

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/message.h"
#include "lib/stack/frames.h"

#define FIRST_CAPACITY 16

void frames_grow(struct stacks *stacks, struct call_stack *stack)
{
	if (stack->frames.count < MAX_STACK_DEPTH) {
		vec_reserve(&stack->frames, max(stack->frames.count + 1, (size_t)FIRST_CAPACITY));
		return;
	}
	if (!stacks->has_overflowed)
		notice("a call stack is deeper than the limit of %llu frames; it is begun afresh",
		       MAX_STACK_DEPTH);
	stacks->has_overflowed = true;
	/* Keep one frame, because a tail call needs a frame below it. */
	frames_unwind(stacks, stack, 1, false);
}

void frames_recount(const struct call_stack *stack, struct function *function, size_t depth)
{
	/* A function that has never been counted has no frames, so the search can be skipped. */
	size_t first = function->stack ? stack->base : depth;

	function->stack = stack;
	function->nr_frames = 0;
	for (size_t i = first; i < depth; i++)
		function->nr_frames += stack->frames.items[i].function == function;
}

void frames_unwind(struct stacks *stacks, struct call_stack *stack, size_t depth, bool returned)
{
	if (stack->frames.count > depth && top_is(stack, FRAME_THUNK)) {
		stack->frames.count--;
		stack->nr_doubtful = min(stack->nr_doubtful, stack->frames.count);
		stack->nr_guessed = min(stack->nr_guessed, stack->frames.count);
	}
	while (stack->frames.count > depth)
		pop_frame(stacks, stack, returned);
}

void frames_abandon(struct stacks *stacks, struct call_stack *stack, size_t depth)
{
	for (size_t i = depth; i < stack->frames.count; i++)
		stack->frames.items[i].unwound = true;
	frames_unwind(stacks, stack, depth, false);
}

void frames_guess(struct stacks *stacks, struct call_stack *stack, enum guess guess)
{
	stack->nr_guessed = stack->frames.count;
	if (stack->frames.count <= stack->base)
		return;
	stacks->nr_guesses[guess]++;
	if (stacks->ops.guessed)
		stacks->ops.guessed(stacks, stack, guess);
}

void frames_save(const struct call_stack *stack, size_t depth, struct saved_frames *saved)
{
	vec_for_each(frame, &stack->frames)
		if (frame >= stack->frames.items + depth && !frame->function->in_kernel &&
		    frame->kind != FRAME_THUNK)
			*vec_push(&saved->frames) = *frame;
}

void frames_restore(struct stacks *stacks, struct call_stack *stack,
		    const struct saved_frames *saved)
{
	vec_for_each(frame, &saved->frames) {
		bool has_start = frame->kind != FRAME_INFERRED;

		push_frame(stacks, stack, has_start ? FRAME_INHERITED : FRAME_INFERRED,
			   frame->function, frame->call, frame->call ? frame->returns_to : NOWHERE);
		top_frame(stack)->called_setjmp = frame->called_setjmp;
	}
}

void frames_settle(struct stacks *stacks, struct call_stack *stack)
{
	struct frame *top;

	if (!top_is(stack, FRAME_THUNK))
		return;
	top = top_frame(stack);
	/* An inlined thunk has the name of the function around it, which was not called again. */
	top->kind = top->function->role == ROLE_THUNK ? FRAME_CALLED : FRAME_INFERRED;
	top->entered = stack->counters;
	announce_frame(stacks, stack, top->function, is_call(top));
}

bool call_returns_to(struct names *names, u32 call, u32 to)
{
	const struct block *blocks = names->graph->blocks;
	struct place from, place;

	if (call == NOWHERE)
		return false;
	if (blocks[call].next[EDGE_ONWARD] == to)
		return true;
	/* Compare addresses too, since patching the code gives the same address a new block. */
	from = place_in_block(names, call, 0);
	place = place_in_block(names, to, 0);
	return from.symbol == place.symbol && from.offset + blocks[call].size == place.offset;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/message.h"
#include "timeline/frames.h"

#define FIRST_CAPACITY 16

void frames_grow(struct stacks *stacks, struct call_stack *stack)
{
	static bool warned;

	if (stack->frames.count < MAX_STACK_DEPTH) {
		vec_reserve(&stack->frames, max(stack->frames.count + 1, (size_t)FIRST_CAPACITY));
		return;
	}
	if (!warned)
		notice("a call stack is deeper than the limit of %llu frames; it is begun afresh",
		       MAX_STACK_DEPTH);
	warned = true;
	/* One stays, for a tail call to stand on. */
	frames_unwind(stacks, stack, 1, false);
}

void frames_recount(const struct call_stack *stack, struct function *function, size_t depth)
{
	/* One that has never been counted has no frame anywhere. */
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
	}
	while (stack->frames.count > depth)
		pop_frame(stacks, stack, returned);
}

void frames_settle(struct stacks *stacks, struct call_stack *stack)
{
	struct frame *top;

	if (!top_is(stack, FRAME_THUNK))
		return;
	top = top_frame(stack);
	top->kind = FRAME_CALLED;
	top->entered = stack->mileage;
	announce_frame(stacks, stack, top->function, true);
}

bool call_returns_to(struct stacks *stacks, u32 call, u32 to)
{
	struct names *names = &stacks->functions.names;
	struct place from, place;

	if (call == NOWHERE)
		return false;
	if (stacks->blocks[call].next[EDGE_ONWARD] == to)
		return true;
	/* Code that was patched meanwhile has other blocks in the same places. */
	from = place_in_block(names, call, 0);
	place = place_in_block(names, to, 0);
	return from.symbol == place.symbol &&
	       from.offset + stacks->blocks[call].size == place.offset;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/frame-search.h"
#include "lib/calls/roles.h"

/*
 * Execution may resume this many bytes from where it trapped: a restarted system call runs its
 * instruction again, and a trap continues after its instruction.
 */
#define TRAP_SIZE 4

bool is_near(struct place place, struct place other)
{
	return place.symbol == other.symbol &&
	       place.offset - other.offset + TRAP_SIZE <= 2 * TRAP_SIZE;
}

bool runs_in(struct stacks *stacks, const struct frame *frame, u32 block)
{
	const struct function *function = function_around(&stacks->functions, block);

	return frame->function->extent == extent_of(&stacks->functions, block) ||
	       (function && is_part_of(function, frame->function));
}

/* Restored frames are no longer marked FRAME_TAIL, but a tail call shows by having no call. */
static bool was_jumped_to(const struct call_stack *stack, const struct frame *frame)
{
	return frame->kind == FRAME_TAIL ||
	       ((frame->kind == FRAME_RESUMED || frame->kind == FRAME_INHERITED) && !frame->call &&
		frame > stack->frames.items && frame[-1].kind == frame->kind);
}

size_t depth_of_caller(const struct call_stack *stack)
{
	const struct frame *frame = top_frame(stack);

	while (was_jumped_to(stack, frame))
		frame--;
	return depth_below(stack, frame);
}

void drop_first_handler(struct stacks *stacks, struct call_stack *stack)
{
	if (stack->frames.count == 1 && !top_is(stack, FRAME_INTERRUPT) &&
	    top_frame(stack)->finished)
		pop_frame(stacks, stack, true);
}

void push_at(struct stacks *stacks, struct call_stack *stack, enum frame_kind kind, u32 block)
{
	struct function *function = function_at(&stacks->functions, block);

	/* A part has no frame of its own, or its jump back would count as a call. */
	if (kind == FRAME_INFERRED && function->role == ROLE_PART && function->parent)
		function = stacks->functions.all.items[function->parent->id];
	/* A thread's first frame is inferred too, but that does not mean that calls were missed. */
	stacks->has_unseen_calls |= kind == FRAME_INFERRED && (stack->counters.instructions ||
							       stacks->timeline->selection.from);
	frames_settle(stacks, stack);
	push_frame(stacks, stack, kind, function, NOWHERE, NOWHERE);
}

void push_handler(struct stacks *stacks, struct call_stack *stack, u32 block, struct place resume)
{
	if (top_is(stack, FRAME_INTERRUPT) && top_frame(stack)->finished &&
	    stack->state != STACK_INTERRUPTED) {
		resume = top_frame(stack)->resume;
		pop_frame(stacks, stack, true);
	}
	stack->resume = resume;
	push_at(stacks, stack, FRAME_INTERRUPT, block);
}

bool unwind_to_function(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	for_each_frame_down(frame, stack) {
		if (runs_in(stacks, frame, block)) {
			frames_unwind(stacks, stack, depth_below(stack, frame) + 1, false);
			return true;
		}
	}
	return false;
}

bool came_from_afar(struct stacks *stacks, const struct frame *frame)
{
	return frame->kind == FRAME_INTERRUPT || frame->kind == FRAME_TRAP ||
	       stacks->blocks[frame->call].kind == BRANCH_FAR_CALL;
}

struct place resume_place(struct stacks *stacks, const struct frame *frame)
{
	struct place place = frame->resume;

	if (frame->call != NOWHERE) {
		place = place_of(stacks, frame->call);
		place.offset += stacks->blocks[frame->call].size;
	}
	return place;
}

bool resume_at(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	for_each_frame_down(frame, stack) {
		if (came_from_afar(stacks, frame) &&
		    is_near(resume_place(stacks, frame), place_of(stacks, block))) {
			frames_unwind(stacks, stack, depth_below(stack, frame), true);
			return true;
		}
	}
	return false;
}

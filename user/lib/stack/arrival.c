// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/arrival.h"
#include "lib/stack/forks.h"
#include "lib/stack/frame-search.h"

/* The flow is not where it was left, and what it did meanwhile is unknown. */
static void find_again(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	const struct function *function = function_around(&stacks->functions, block);

	if (runs_in(stacks, top_frame(stack), block) || (function && function->role == ROLE_THUNK))
		return;
	/* A driver's pause around a context switch hides none of the thread's own work. */
	if (!function || !function->in_kernel || !top_frame(stack)->function->in_kernel ||
	    stack->way_out != BRANCH_NONE)
		stack->nr_doubtful = stack->frames.count;
	if (unwind_to_function(stacks, stack, block))
		return;
	/* Or a run of gaps would pile up guesses. */
	if (stack->frames.count > 1 && top_is(stack, FRAME_INFERRED))
		pop_frame(stacks, stack, false);
	push_at(stacks, stack, FRAME_INFERRED, block);
}

/* The module's outermost frame stands for all that it does, until the flow has left its code. */
static bool resume_in_tracer(struct stacks *stacks, struct call_stack *stack)
{
	size_t depth = stack->frames.count;

	/* It may have had the kernel write the register. */
	if (depth > 1 && top_frame(stack)->function->role != ROLE_TRACER)
		depth--;
	if (stack->frames.items[depth - 1].function->role != ROLE_TRACER)
		return false;
	while (depth > 1 && stack->frames.items[depth - 2].function->role == ROLE_TRACER)
		depth--;
	frames_unwind(stacks, stack, depth, true);
	return true;
}

/* The pause came right after a call, and the callee's code has replaced other code meanwhile. */
static bool begins_top_frame(struct stacks *stacks, const struct call_stack *stack, u32 block)
{
	const struct frame *top = top_frame(stack);

	return stack->way_out == BRANCH_NONE &&
	       top->entered.instructions == stack->counters.instructions &&
	       (top->function->block == block ||
		top->function == function_around(&stacks->functions, block));
}

/* Tracing was off while the kernel ran, or code outside the address filters. */
static void end_pause(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	struct place place = bounds_of(stacks, block);
	enum branch_kind way_out = stack->way_out;

	if (resume_in_tracer(stacks, stack) || is_near(stack->resume, place_of(stacks, block)) ||
	    begins_top_frame(stacks, stack, block) || resume_at(stacks, stack, block))
		return;
	if (place.named && place.offset) {
		find_again(stacks, stack, block);
	} else if (way_out == BRANCH_NONE || way_out == BRANCH_FAR_CALL) {
		push_handler(stacks, stack, block, stack->resume);
	} else {
		/* A function that jumped out has returned from there. */
		if (!is_call_edge(way_out))
			frames_unwind(stacks, stack, depth_of_caller(stack), false);
		push_at(stacks, stack, FRAME_CALLED, block);
	}
}

static bool is_in_guest(const struct call_stack *stack)
{
	return stack->frames.count && top_frame(stack)->function->role == ROLE_GUEST;
}

void enter_guest(struct stacks *stacks, struct call_stack *stack)
{
	if (!stack->frames.count || is_in_guest(stack))
		return;
	frames_settle(stacks, stack);
	push_frame(stacks, stack, FRAME_CALLED,
		   guest_function(&stacks->functions, top_frame(stack)->function), NOWHERE,
		   NOWHERE);
}

/* The host goes on where it has chosen to. In KVM that is a label in the function that entered. */
static void leave_guest(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	pop_frame(stacks, stack, true);
	if (!unwind_to_function(stacks, stack, block))
		push_tail_call(stacks, stack, function_at(&stacks->functions, block));
}

void place_arrival(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	bool is_called = stack->state == STACK_PAUSED && is_entry(bounds_of(stacks, block));

	forks_note(stack);
	if (stack->state == STACK_PAUSED && stack->way_out == BRANCH_FAR_CALL) {
		/* In a trace of user space, a guest runs within a system call. */
		if (is_in_guest(stack))
			pop_frame(stacks, stack, true);
		drop_first_handler(stacks, stack);
	}
	if (is_in_guest(stack)) {
		leave_guest(stacks, stack, block);
	} else if (stack->state == STACK_INTERRUPTED) {
		push_handler(stacks, stack, block, stack->resume);
	} else if (stack->state == STACK_TRAPPED) {
		push_at(stacks, stack, FRAME_TRAP, block);
	} else if (!stack->frames.count) {
		if (!fork_inherit(stacks, stack, block))
			push_at(stacks, stack, is_called ? FRAME_CALLED : FRAME_INFERRED, block);
	} else if (stack->state == STACK_PAUSED) {
		end_pause(stacks, stack, block);
	} else {
		find_again(stacks, stack, block);
	}
	/* The trace may have begun in the handler that has just ended. */
	if (!stack->frames.count)
		push_at(stacks, stack, FRAME_INFERRED, block);
	stack->state = STACK_FLOWING;
	stack->way_out = BRANCH_NONE;
}

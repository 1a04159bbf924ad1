// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "timeline/stack.h"

/* How many frames a return or a long jump may unwind. Keeps a search that fails cheap. */
#define MAX_UNWIND 1024
/* A system call that is restarted resumes at its own instruction, and a trap after its own. */
#define TRAP_SIZE 2

void stacks_init(struct stacks *stacks, const struct trace *trace, struct names *names)
{
	stacks->trace = trace;
	stacks->names = names;
	/* What runs on a stream under no known thread has that stream's stack. */
	stacks->count = trace->image.nr_threads + trace->capture.streams.count;
	stacks->all = xcalloc(stacks->count, sizeof(*stacks->all));
}

struct call_stack *stack_at(struct stacks *stacks, const struct moment *now)
{
	const struct trace *trace = stacks->trace;
	struct call_stack *stack =
		&stacks->all[now->thread->id ?:
				     trace->image.nr_threads + stream_index(trace, now->stream)];

	if (stack->now.stream == now->stream)
		stack->mileage.cycles += now->cycles - stack->now.cycles;
	stack->mileage.time = max(stack->mileage.time, now->time);
	stack->now = *now;
	return stack;
}

static void push(struct stacks *stacks, struct call_stack *stack, enum frame_kind kind,
		 struct place function, u64 return_address)
{
	*vec_push(&stack->frames) =
		(struct frame){ kind, function, return_address, stack->mileage };
	stacks->enter(stacks, stack);
}

static void unwind(struct stacks *stacks, struct call_stack *stack, size_t depth, bool returned)
{
	for (; stack->frames.count > depth; stack->frames.count--)
		stacks->leave(stacks, stack, returned);
}

void stacks_finish(struct stacks *stacks)
{
	for (size_t i = 0; i < stacks->count; i++) {
		unwind(stacks, &stacks->all[i], 0, false);
		vec_free(&stacks->all[i].frames);
	}
	free(stacks->all);
}

static bool top_is(const struct call_stack *stack, enum frame_kind kind)
{
	return stack->frames.count && vec_last(&stack->frames)->kind == kind;
}

static size_t search_floor(const struct call_stack *stack)
{
	return stack->frames.count - min(stack->frames.count, (size_t)MAX_UNWIND);
}

static bool is_near(u64 address, u64 other, u64 slack)
{
	return address - other + slack <= 2 * slack;
}

/* Leaves the innermost frame that returns to @address, or to within @slack of it. */
static bool return_to(struct stacks *stacks, struct call_stack *stack, u64 address, u64 slack)
{
	for (size_t depth = stack->frames.count; address && depth > search_floor(stack); depth--) {
		if (is_near(stack->frames.items[depth - 1].return_address, address, slack)) {
			unwind(stacks, stack, depth - 1, true);
			return true;
		}
	}
	return false;
}

/* Leaves the frames above the innermost one of @function. */
static bool unwind_to(struct stacks *stacks, struct call_stack *stack, struct place function)
{
	for (size_t depth = stack->frames.count; depth > search_floor(stack); depth--) {
		if (stack->frames.items[depth - 1].function.symbol == function.symbol) {
			unwind(stacks, stack, depth, false);
			return true;
		}
	}
	return false;
}

static void infer(struct stacks *stacks, struct call_stack *stack, struct place function)
{
	if (function.named)
		function.offset = 0;
	push(stacks, stack, FRAME_INFERRED, function, 0);
}

static void take_jump(struct stacks *stacks, struct call_stack *stack, struct place from,
		      struct place to)
{
	if (!to.symbol || to.symbol == from.symbol)
		return;
	if (to.named && to.offset) {
		unwind_to(stacks, stack, to);
		return;
	}
	/* The compiler moves a function's unlikely paths to a symbol of their own. */
	if (strstr(to.symbol->name, ".cold"))
		return;
	if (top_is(stack, FRAME_TAIL))
		unwind(stacks, stack, stack->frames.count - 1, true);
	push(stacks, stack, FRAME_TAIL, to, 0);
}

/* Kept apart because it is rare: the call is unknown, or the return address was changed. */
static void take_stray_return(struct stacks *stacks, struct call_stack *stack, struct place to,
			      bool far)
{
	if (top_is(stack, FRAME_TAIL))
		unwind(stacks, stack, stack->frames.count - 1, true);
	/* A signal's handler returns to a trampoline, and ends only when that is done. */
	if (top_is(stack, FRAME_INTERRUPT) && !far)
		return;
	if (stack->frames.count)
		unwind(stacks, stack, stack->frames.count - 1, true);
	if (to.named && !to.offset)
		take_jump(stacks, stack, (struct place){}, to);
	else if (to.symbol && !unwind_to(stacks, stack, to))
		infer(stacks, stack, to);
}

/* Places the first step after an enable, an interrupt or a gap. */
static void arrive(struct stacks *stacks, struct call_stack *stack, const struct step *step)
{
	struct place here = place_in_block(stacks->names, step->block, 0);
	bool resumed = is_near(stack->resume_address, step->address, TRAP_SIZE);

	if (!stack->frames.count) {
		infer(stacks, stack, here);
	} else if (stack->state == STACK_INTERRUPTED) {
		push(stacks, stack, FRAME_INTERRUPT, here, stack->resume_address);
	} else if (stack->state == STACK_LOST) {
		if (unwind_to(stacks, stack, here))
			return;
		/* Or a run of gaps would stack up guesses without end. */
		if (stack->frames.count > 1 && top_is(stack, FRAME_INFERRED))
			unwind(stacks, stack, stack->frames.count - 1, false);
		infer(stacks, stack, here);
	} else if (!resumed && !return_to(stacks, stack, step->address, TRAP_SIZE)) {
		if (!here.named || !here.offset)
			push(stacks, stack, FRAME_INTERRUPT, here, stack->resume_address);
		else if (!unwind_to(stacks, stack, here))
			infer(stacks, stack, here);
	}
}

void stack_run(struct stacks *stacks, struct call_stack *stack, const struct step *steps,
	       size_t count)
{
	struct names *names = stacks->names;

	if (stack->state != STACK_FLOWING || !stack->frames.count)
		arrive(stacks, stack, steps);
	stack->state = STACK_FLOWING;

	for (const struct step *step = steps; step < steps + count; step++) {
		const struct block *block = &names->graph->blocks[step->block];
		bool far = block->kind == BRANCH_FAR_RETURN;

		stack->mileage.instructions += block->nr_instructions;
		switch (block->kind) {
		case BRANCH_CALL:
		case BRANCH_INDIRECT_CALL:
		case BRANCH_FAR_CALL:
			if (step->next != NOWHERE)
				push(stacks, stack, FRAME_CALLED,
				     place_in_block(names, step->next, 0),
				     step->address + block->size);
			break;
		case BRANCH_RETURN:
		case BRANCH_FAR_RETURN:
			if (!return_to(stacks, stack, step->target, far ? TRAP_SIZE : 0))
				take_stray_return(stacks, stack,
						  place_in_block(names, step->next, 0), far);
			break;
		case BRANCH_JUMP:
		case BRANCH_INDIRECT_JUMP:
			take_jump(stacks, stack, place_in_block(names, step->block, 0),
				  place_in_block(names, step->next, 0));
			break;
		default:
			break;
		}
	}
}

void stack_event(struct call_stack *stack, const struct flow_event *event)
{
	/* Only the first of several events with no step between them knows where the thread was. */
	if (event->kind == FLOW_NOTE || stack->state != STACK_FLOWING)
		return;
	stack->resume_address = event->transfer.from;
	stack->state = event->kind == FLOW_INTERRUPT ? STACK_INTERRUPTED : STACK_ENABLED;
}

void stack_gap(struct call_stack *stack)
{
	stack->state = STACK_LOST;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Feeds the flow to the stacks. Plain calls and returns end here; the rest go to unwind.c. */
#include "timeline/arrival.h"
#include "timeline/coroutines.h"
#include "timeline/frames.h"
#include "timeline/striding.h"
#include "timeline/unwind.h"

#define TARGETS_SIZE (MAX_BLOCKS * sizeof(struct target))

static struct stacks *from_view(struct view *view)
{
	return container_of(view, struct stacks, view);
}

struct call_stack *stack_at(struct stacks *stacks, const struct moment *now)
{
	const struct trace *trace = stacks->timeline->trace;
	size_t stream = stream_index(trace, now->stream);
	/* What runs on a stream under no known thread has that stream's stack. */
	struct call_stack *stack =
		&stacks->all[now->thread->id ?: trace->image.nr_threads + stream];

	if (likely(stack->now.stream == now->stream && stacks->running[stream] == stack))
		stack->mileage.cycles += now->cycles - stack->now.cycles;
	else if (stack->state == STACK_FLOWING)
		stack->state = STACK_MOVED;
	stacks->running[stream] = stack;
	stack->mileage.time = max(stack->mileage.time, now->time);
	stack->now = *now;
	return stack;
}

void stack_arrive(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	if (stack->state != STACK_FLOWING || !stack->frames.count)
		place_arrival(stacks, stack, block);
}

static bool take_plain_return(struct stacks *stacks, struct call_stack *stack, u32 to)
{
	if (top_frame(stack)->returns_to != to || to == NOWHERE)
		return false;
	while (top_is(stack, FRAME_TAIL))
		pop_frame(stacks, stack, true);
	pop_frame(stacks, stack, true);
	return true;
}

static bool take_plain_entry(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	const struct block *block = &stacks->blocks[from];
	struct function *function = stacks->targets[to].entry;

	if (!function || top_is(stack, FRAME_THUNK) || block->kind == BRANCH_FAR_RETURN)
		return false;
	if (always_turns(block->kind))
		push_frame(stacks, stack, FRAME_CALLED, function, from, block->next[EDGE_ONWARD]);
	else
		push_tail_call(stacks, stack, function);
	return true;
}

void stack_take_turn(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	if (stacks->blocks[from].kind == BRANCH_RETURN ? !take_plain_return(stacks, stack, to) :
							 !take_plain_entry(stacks, stack, from, to))
		unwind_turn(stacks, stack, from, to);
}

static bool is_turn(struct stacks *stacks, const struct step *step)
{
	return always_turns(stacks->blocks[step->block].kind) ||
	       leaves_symbol(&stacks->functions.names, step->block, step->next) ||
	       is_unnamed_long_jump(&stacks->functions.names, step->block);
}

static void run_clocks(struct call_stack *stack, u64 instructions)
{
	u64 earlier_cycles = stack->now.cycles;

	moment_run(&stack->now, instructions);
	stack->mileage.time = max(stack->mileage.time, stack->now.time);
	stack->mileage.cycles += stack->now.cycles - earlier_cycles;
}

static void take_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	struct stacks *stacks = from_view(view);
	struct call_stack *stack = stack_at(stacks, now);
	const struct step *end = steps + count;

	while (steps < end) {
		const struct step *first = steps;
		u64 instructions = 0;
		bool turns = false;

		stack_arrive(stacks, stack, steps->block);
		for (; steps < end && !turns; steps++) {
			instructions += stacks->blocks[steps->block].nr_instructions;
			turns = is_turn(stacks, steps);
		}
		stack->mileage.instructions += instructions;
		if (stacks->ops.steps && stack_is_selected(stacks, stack))
			stacks->ops.steps(stacks, stack, first, steps - first);
		run_clocks(stack, instructions);
		if (turns)
			stack_take_turn(stacks, stack, steps[-1].block, steps[-1].next);
	}
}

static void take_event(struct view *view, const struct moment *now, const struct flow_event *event)
{
	struct stacks *stacks = from_view(view);
	struct call_stack *stack = stack_at(stacks, now);

	/* Only the first of several events with no step between them knows where the thread was. */
	if (event->kind != FLOW_NOTE && stack->state <= STACK_MOVED) {
		stack->resume = place_at(&stacks->timeline->trace->image, now->space,
					 event->transfer.from, known_time(now));
		if (event->kind != FLOW_INTERRUPT)
			stack->state = STACK_PAUSED;
		else
			stack->state =
				event->transfer.system_call ? STACK_TRAPPED : STACK_INTERRUPTED;
	}
	if (stacks->ops.event && stack_is_selected(stacks, stack))
		stacks->ops.event(stacks, stack, event);
}

static void take_gap(struct view *view, const struct moment *now, const struct gap *gap)
{
	struct stacks *stacks = from_view(view);
	struct call_stack *stack = stack_at(stacks, now);

	stack->state = STACK_LOST;
	if (!gap_is_uprobe_step(gap))
		stack->nr_doubtful = stack->frames.count;
	if (stacks->ops.gap)
		stacks->ops.gap(stacks, stack, gap);
}

static void begin(struct view *view, const struct timeline *timeline)
{
	const struct selection *selection = &timeline->selection;
	size_t nr_streams = timeline->trace->capture.streams.count;
	struct stacks *stacks = from_view(view);

	stacks->timeline = timeline;
	stacks->blocks = timeline->flow.graph.blocks;
	stacks->functions.names.graph = &timeline->flow.graph;
	stacks->functions.selection = selection;
	stacks->max_depth = min(selection->depth ?: U64_MAX, MAX_STACK_DEPTH);
	stacks->running = xcalloc(nr_streams, sizeof(struct call_stack *));
	stacks->count = timeline->trace->image.nr_threads + nr_streams;
	stacks->all = xcalloc(stacks->count, sizeof(*stacks->all));
	for (size_t i = 0; selection->functions.count && i < stacks->count; i++)
		stacks->all[i].base = NO_BASE;
	stacks->is_unwatched =
		!stacks->ops.enter && !stacks->ops.leave && !selects_some_calls(selection);
	stacks->targets = xreserve(TARGETS_SIZE);
	if (stacks->ops.begin)
		stacks->ops.begin(stacks, timeline);
}

static void end(struct view *view)
{
	struct stacks *stacks = from_view(view);

	if (stacks->ops.ending)
		stacks->ops.ending(stacks);
	for (size_t i = 0; i < stacks->count; i++)
		frames_unwind(stacks, &stacks->all[i], 0, false);
	if (stacks->timeline->selection.functions.count && !stacks->selected.instructions)
		functions_suggest(&stacks->functions,
				  stacks->timeline->selection.functions.items[0]);
	if (stacks->ops.end)
		stacks->ops.end(stacks);
}

void stacks_init(struct stacks *stacks, const struct stack_view *ops)
{
	stacks->view = (struct view){
		.begin = begin,
		.steps = take_steps,
		.strides = ops->by_thread ? stacks_take_strides : NULL,
		.event = take_event,
		.gap = take_gap,
		.end = end,
	};
	stacks->ops = *ops;
}

struct stacks *to_stacks(struct view *view)
{
	return view && view->begin == begin ? from_view(view) : NULL;
}

void stacks_free(struct stacks *stacks)
{
	for (size_t i = 0; i < stacks->count; i++)
		vec_free(&stacks->all[i].frames);
	free(stacks->all);
	free(stacks->running);
	if (stacks->targets)
		unreserve(stacks->targets, TARGETS_SIZE);
	functions_free(&stacks->functions);
	coroutines_free(stacks->coroutines);
	landing_pads_free(&stacks->pads);
	table_free(&stacks->landings, NULL);
}

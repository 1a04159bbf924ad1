// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Feeds the flow to the stacks. Plain calls and returns end here; the rest go to unwind.c. */
#include "timeline/coroutines.h"
#include "timeline/frames.h"
#include "timeline/unwind.h"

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

static __always_inline void arrive(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	if (unlikely(stack->state != STACK_FLOWING || !stack->frames.count))
		unwind_arrival(stacks, stack, block);
}

/* The stack must not be empty. Returns false if it has become so. */
static __always_inline bool take_turn(struct stacks *stacks, struct call_stack *stack, u32 from,
				      u32 to)
{
	enum branch_kind kind = stacks->blocks[from].kind;
	const struct frame *top = top_frame(stack);

	if (kind == BRANCH_RETURN) {
		if (likely(top->returns_to == to && to != NOWHERE)) {
			while (top--->kind == FRAME_TAIL)
				pop_frame(stacks, stack, true);
			pop_frame(stacks, stack, true);
			return stack->frames.count;
		}
	} else if (likely(to < stacks->entries.count && stacks->entries.items[to] &&
			  top->kind != FRAME_THUNK && kind != BRANCH_FAR_RETURN)) {
		if (always_turns(kind))
			push_frame(stacks, stack, FRAME_CALLED, stacks->entries.items[to], from,
				   atomic_load_explicit(&stacks->blocks[from].next[EDGE_ONWARD],
							memory_order_relaxed));
		else
			push_tail_call(stacks, stack, stacks->entries.items[to]);
		return true;
	}
	unwind_turn(stacks, stack, from, to);
	return stack->frames.count;
}

static bool is_turn(struct stacks *stacks, const struct step *step)
{
	struct names *names = &stacks->functions.names;

	return always_turns(stacks->blocks[step->block].kind) || step->next == NOWHERE ||
	       place_in_block(names, step->block, 0).symbol !=
		       place_in_block(names, step->next, 0).symbol;
}

static void take_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	struct stacks *stacks = from_view(view);
	struct call_stack *stack = stack_at(stacks, now);
	const struct step *end = steps + count;

	while (steps < end) {
		const struct step *first = steps;
		bool turns = false;

		arrive(stacks, stack, steps->block);
		for (; steps < end && !turns; steps++) {
			stack->mileage.instructions += stacks->blocks[steps->block].nr_instructions;
			turns = is_turn(stacks, steps);
		}
		if (stacks->ops.steps && stack_is_selected(stacks, stack))
			stacks->ops.steps(stacks, stack, first, steps - first);
		if (turns)
			take_turn(stacks, stack, steps[-1].block, steps[-1].next);
	}
}

static void take_event(struct view *view, const struct moment *now, const struct flow_event *event)
{
	struct stacks *stacks = from_view(view);
	struct call_stack *stack = stack_at(stacks, now);

	/* Only the first of several events with no step between them knows where the thread was. */
	if (event->kind != FLOW_NOTE && stack->state <= STACK_MOVED) {
		stack->resume =
			place_at(&stacks->timeline->trace->image, now->space, event->transfer.from);
		stack->state = event->kind == FLOW_INTERRUPT ? STACK_INTERRUPTED : STACK_PAUSED;
	}
	if (stacks->ops.event && stack_is_selected(stacks, stack))
		stacks->ops.event(stacks, stack, event);
}

static void take_gap(struct view *view, const struct moment *now, const struct gap *gap)
{
	struct stacks *stacks = from_view(view);
	struct call_stack *stack = stack_at(stacks, now);

	stack->state = STACK_LOST;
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
	vec_free(&stacks->entries);
	functions_free(&stacks->functions);
	coroutines_free(stacks->coroutines);
	landing_pads_free(&stacks->pads);
}

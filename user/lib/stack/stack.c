// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Feeds the flow to the stacks. Handles plain calls and returns, and passes the
 * rest to unwind.c.
 */
#include "lib/base/message.h"
#include "lib/stack/arrival.h"
#include "lib/stack/coroutines.h"
#include "lib/stack/deferred.h"
#include "lib/stack/forks.h"
#include "lib/stack/frames.h"
#include "lib/stack/future.h"
#include "lib/stack/goroutines.h"
#include "lib/stack/unwind.h"

static struct stacks *from_view(struct view *view)
{
	return container_of(view, struct stacks, view);
}

struct call_stack *stack_at(struct stacks *stacks, const struct moment *now)
{
	const struct trace *trace = stacks->timeline->trace;
	size_t stream = stream_index(trace, now->stream);
	struct call_stack *stack = stacks->threads[thread_index(trace, now)].running;

	if (likely(stack->now.stream == now->stream && stacks->running[stream] == stack))
		stack->counters.cycles += now->cycles - stack->now.cycles;
	else if (stack->state == STACK_FLOWING)
		stack->state = STACK_MOVED;
	stacks->running[stream] = stack;
	if (unlikely(stacks->ops.wait) && now->time > stack->counters.time &&
	    !(now->is_running && stack->state == STACK_FLOWING))
		stacks->ops.wait(stacks, stack, now->time);
	stack->counters.time = max(stack->counters.time, now->time);
	stack->now = *now;
	return stack;
}

void stack_arrive(struct stacks *stacks, struct call_stack *stack, u32 block)
{
	if (stack->state != STACK_FLOWING || !stack->frames.count)
		place_arrival(stacks, stack, block);
}

static bool take_plain_entry(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to)
{
	const struct block *block = &stacks->blocks[from];
	struct function *function = stacks->targets[to].entry;

	if (!function || top_is(stack, FRAME_THUNK) || block->kind == BRANCH_FAR_RETURN)
		return false;
	if (is_call_edge(block->kind))
		push_frame(stacks, stack, FRAME_CALLED, function, from, block->next[EDGE_ONWARD]);
	else
		push_tail_call(stacks, stack, function);
	return true;
}

static struct call_stack *take_switch(struct stacks *stacks, struct call_stack *stack, u32 from,
				      u32 to)
{
	enum exit_kind exit = exit_of(&stacks->functions, from);

	if (exit == EXIT_GO_LEAVE)
		stack = goroutine_leave(stacks, stack, to);
	else if (exit == EXIT_GO_ENTER)
		stack = goroutine_enter(stacks, stack, from, to);
	else
		unwind_edge(stacks, stack, from, to);
	stack->thread->nr_jumps++;
	return stack;
}

struct call_stack *stack_take_edge(struct stacks *stacks, struct call_stack *stack, u32 from,
				   u32 to)
{
	if (unlikely(switches_stacks(&stacks->functions, from)))
		return take_switch(stacks, stack, from, to);
	if (stacks->blocks[from].kind == BRANCH_RETURN ? !take_plain_return(stacks, stack, to) :
							 !take_plain_entry(stacks, stack, from, to))
		unwind_edge(stacks, stack, from, to);
	return stack;
}

static bool changes_function(struct stacks *stacks, const struct step *step, enum branch_kind kind)
{
	return is_call_edge(kind) || leaves_extent(&stacks->functions, step->block, step->next) ||
	       (kind == BRANCH_INDIRECT_JUMP && switches_stacks(&stacks->functions, step->block));
}

static void run_clocks(struct call_stack *stack, u64 instructions)
{
	u64 earlier_cycles = stack->now.cycles;

	moment_run(&stack->now, instructions);
	stack->counters.time = max(stack->counters.time, stack->now.time);
	stack->counters.cycles += stack->now.cycles - earlier_cycles;
}

size_t stacks_take_steps(struct stacks *stacks, const struct moment *now, const struct step *steps,
			 size_t count, bool may_wait)
{
	struct call_stack *stack = stack_at(stacks, now);
	const struct block *blocks = stacks->blocks;
	const struct step *end = steps + count;

	while (steps < end) {
		const struct step *first = steps;
		u64 instructions = 0;
		bool edges = false;

		stack_arrive(stacks, stack, steps->block);
		do {
			const struct block *block = &blocks[steps->block];

			instructions += block->nr_instructions;
			if (changes_function(stacks, steps++, block->kind)) {
				edges = true;
				break;
			}
		} while (steps < end);
		if (unlikely(exit_of(&stacks->functions, steps[-1].block) == EXIT_GO_ENTER) &&
		    may_wait &&
		    goroutine_is_missing(stacks, stack, steps[-1].block, steps[-1].next))
			return count - (end - first);
		stack->counters.instructions += instructions;
		if (stacks->ops.steps && stack_is_selected(stacks, stack))
			stacks->ops.steps(stacks, stack, first, steps - first);
		run_clocks(stack, instructions);
		if (edges)
			stack = stack_take_edge(stacks, stack, steps[-1].block, steps[-1].next);
	}
	return count;
}

void stacks_take_event(struct stacks *stacks, const struct moment *now,
		       const struct flow_event *event)
{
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
	if (event->kind == FLOW_NOTE && !strcmp(event->note.label, NOTE_GUEST))
		enter_guest(stacks, stack);
}

void stacks_take_gap(struct stacks *stacks, const struct moment *now, const struct gap *gap)
{
	struct call_stack *stack = stack_at(stacks, now);

	stack->state = STACK_LOST;
	if (!gap_is_uprobe_step(gap))
		stack->nr_doubtful = stack->frames.count;
	if (stacks->ops.gap)
		stacks->ops.gap(stacks, stack, gap);
}

void stacks_add(struct stacks *stacks, struct call_stack *stack)
{
	stack->index = stacks->all.count;
	stack->base = stacks->selection->functions.count ? NO_BASE : 0;
	*vec_push(&stacks->all) = stack;
}

static void add_threads(struct stacks *stacks, size_t count)
{
	stacks->nr_threads = count;
	stacks->threads = xcalloc(count, sizeof(*stacks->threads));
	for (struct thread_stacks *thread = stacks->threads; count--; thread++) {
		thread->own.thread = thread;
		thread->running = &thread->own;
		stacks_add(stacks, &thread->own);
	}
	forks_init(stacks);
}

bool skips_all_callees(struct stacks *stacks, struct call_stack *stack)
{
	return true;
}

void stacks_set_view(struct stacks *stacks, const struct stack_view *ops)
{
	bool is_deaf = !ops->enter && !ops->leave && !ops->skips_callees;

	stacks->ops = *ops;
	/* Only the merge knows how deep a call is. */
	if ((is_deaf || ops->needs_only_costs) && !stacks->selection->depth)
		stacks->reduction = REDUCE_TO_COSTS;
	else if (ops->skips_callees == skips_all_callees)
		stacks->reduction = REDUCE_TO_OPEN_CALLS;
	else if (ops->takes_call || ops->skips_callees || selects_some_calls(stacks->selection))
		stacks->reduction = REDUCE_TO_CALLS;
	else
		stacks->reduction = REDUCE_NOTHING;
}

static size_t plain_entries_size(const struct stacks *stacks)
{
	return stacks->targets_size / sizeof(struct target) * sizeof(u32);
}

static void begin(struct view *view, const struct timeline *timeline)
{
	size_t nr_streams = timeline->trace->capture.streams.count;
	struct stacks *stacks = from_view(view);
	const struct selection *selection = stacks->selection ?: &timeline->selection;

	stacks->timeline = timeline;
	stacks->selection = selection;
	stacks->blocks = timeline->flow.graph.blocks;
	functions_init(&stacks->functions, &timeline->flow.graph, selection);
	stacks->max_depth = min(selection->depth ?: U64_MAX, MAX_STACK_DEPTH);
	stacks->running = xcalloc(nr_streams, sizeof(struct call_stack *));
	add_threads(stacks, timeline->trace->image.nr_threads + nr_streams);
	stacks->targets_size = size_by_block(&timeline->flow.graph, sizeof(struct target));
	stacks->targets = xreserve(stacks->targets_size);
	stacks->plain_entries = xreserve(plain_entries_size(stacks));
	stacks_set_view(stacks, &stacks->ops);
	if (stacks->ops.begin)
		stacks->ops.begin(stacks, timeline);
}

static void mention_guesses(const u64 *counts)
{
	static const char *const texts[][3] = {
		[GUESS_LONG_JUMP] = { "long jump", "long jumps",
				      "frames of one function; the innermost" },
		[GUESS_GOROUTINE] = { "switch", "switches",
				      "goroutines, whose calls may have each other's lengths; the one that waited longest" },
		[GUESS_COROUTINE] = { "switch", "switches",
				      "coroutines; the one that waited longest" },
	};

	for (enum guess guess = 0; guess < NR_GUESSES; guess++)
		if (counts[guess])
			notice("%llu %s can fit several %s is inferred, and marked in 'spt decode'",
			       counts[guess], texts[guess][counts[guess] > 1], texts[guess][2]);
}

void stacks_finish(struct stacks *stacks)
{
	deferred_flush(stacks);
	if (stacks->ops.ending)
		stacks->ops.ending(stacks);
	vec_for_each(stack, &stacks->all)
		frames_unwind(stacks, *stack, 0, false);
}

static void end(struct view *view)
{
	struct stacks *stacks = from_view(view);

	stacks_finish(stacks);
	mention_guesses(stacks->nr_guesses);
	if (stacks->selection->functions.count && !stacks->selected.instructions)
		functions_suggest(&stacks->functions, stacks->selection->functions.items[0]);
	if (stacks->ops.end)
		stacks->ops.end(stacks);
}

void stacks_init(struct stacks *stacks, const struct stack_view *ops)
{
	stacks->view = (struct view){
		.begin = begin,
		.steps = deferred_steps,
		.path_refs = ops->by_thread || ops->path_refs ? deferred_path_refs : NULL,
		.by_chunk = ops->by_thread ? &stacks_by_chunk : NULL,
		.steps_run_ahead = ops->by_thread,
		.needs_edges = ops->by_thread,
		.event = deferred_event,
		.gap = deferred_gap,
		.end = end,
	};
	stacks->ops = *ops;
}

struct stacks *to_stacks(struct view *view)
{
	return view && view->begin == begin ? from_view(view) : NULL;
}

void stacks_save(struct stacks *stacks, struct snapshot *snapshot)
{
	size_t nr_streams = stacks->timeline->trace->capture.streams.count;

	snapshot_add_bytes(snapshot, stacks->threads,
			   stacks->nr_threads * sizeof(*stacks->threads));
	snapshot_add_bytes(snapshot, stacks->running, nr_streams * sizeof(struct call_stack *));
	snapshot_add_vec(snapshot, &stacks->all);
	vec_for_each(stack, &stacks->all)
		snapshot_add_vec(snapshot, &(*stack)->frames);
	snapshot_add(snapshot, &stacks->has_unseen_calls);
	forks_save(stacks, snapshot);
	coroutines_save(stacks, snapshot);
	goroutines_save(stacks, snapshot);
}

void stacks_restore(struct stacks *stacks, const struct snapshot *snapshot)
{
	deferred_drop(stacks);
	goroutines_forget(stacks);
	snapshot_restore(snapshot);
}

void stacks_free(struct stacks *stacks)
{
	deferred_drop(stacks);
	for (size_t i = 0; i < stacks->nr_threads; i++)
		vec_free(&stacks->threads[i].own.frames);
	vec_free(&stacks->all);
	forks_free(stacks);
	free(stacks->threads);
	free(stacks->running);
	if (stacks->targets) {
		unreserve(stacks->targets, stacks->targets_size);
		unreserve(stacks->plain_entries, plain_entries_size(stacks));
	}
	functions_free(&stacks->functions);
	coroutines_free(stacks->coroutines);
	table_free(&stacks->setjmp_callers, NULL);
	goroutines_free(stacks);
	future_free(stacks->future);
}

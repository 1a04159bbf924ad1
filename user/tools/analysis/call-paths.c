// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/fast-path.h"
#include "lib/stack/quick-stack.h"
#include "tools/analysis/call-paths.h"

/* One run of path references on its way onto a stack. */
struct run_walk {
	struct call_profile_tracker *tracker;
	struct call_stack *stack;
	struct moment *now;
	const struct path_ref_run *run;
	const struct path_ref *ref; /* no later than the path that comes next */
	const struct call_edge *edge;
	const struct call_edge *end_edge;
	u32 done; /* instructions of the run */
};

static bool needs_steps(const struct run_walk *walk)
{
	return walk->stack->data && call_profile_needs_steps(walk->tracker, walk->stack);
}

/* Moves the moment on, and returns the thread's time there. end_move() brings the stack along. */
static u64 begin_move(struct run_walk *walk, u32 instructions)
{
	time_cursor_seek(walk->run->cursor, walk->now, walk->now->position + instructions);
	return max(walk->stack->counters.time, walk->now->time);
}

static void end_move(struct run_walk *walk, u32 instructions)
{
	struct call_stack *stack = walk->stack;

	walk->done += instructions;
	stack->counters.instructions += instructions;
	stack->counters.time = max(stack->counters.time, walk->now->time);
	stack->now.time = walk->now->time;
	stack->now.ticks = walk->now->ticks;
}

static void take_next_edge(struct run_walk *walk)
{
	take_long_way(walk->tracker->stacks, walk->stack, walk->edge, walk->edge->to);
	walk->edge++;
}

/* Returns false if the profile needs no more steps. */
static bool take_step(struct run_walk *walk, const struct step *step, u32 instructions)
{
	/* As between deliveries of steps, a wait belongs to the code before it. */
	time_cursor_pass_wait(walk->run->cursor, walk->now);
	end_move(walk, 0);
	call_profile_step(walk->tracker, walk->stack, step, begin_move(walk, instructions));
	end_move(walk, instructions);
	if (walk->edge == walk->end_edge || edge_instructions(walk->run, walk->edge) != walk->done)
		return true;
	take_next_edge(walk);
	return needs_steps(walk);
}

/* Takes what is left of the next path, or as much of that as the profile needs. */
static void take_path(struct run_walk *walk)
{
	const struct stacks *stacks = walk->tracker->stacks;
	const struct path_ref_run *run = walk->run;
	struct path_steps path;
	u32 end;

	while (instructions_between(run->first, walk->ref + 1) <= walk->done)
		walk->ref++;
	summary_expand(&stacks->timeline->flow, summary_of(run->summaries, walk->ref), &path);
	path.steps[path.count - 1].next = walk->ref[1].block;
	end = instructions_between(run->first, walk->ref);
	for (const struct step *step = path.steps; step < path.steps + path.count; step++) {
		u32 instructions = stacks->blocks[step->block].nr_instructions;

		end += instructions;
		if (end > walk->done && !take_step(walk, step, instructions))
			break;
	}
}

/* Takes plain call edges and tells no view. The frames that they push have no times. */
static void skip_plain_edges(struct run_walk *walk)
{
	const struct call_profile_tracker *tracker = walk->tracker;
	const struct target *targets = tracker->stacks->targets;
	const struct call_edge *edge = walk->edge, *end = walk->end_edge;
	struct call_stack *stack = walk->stack;
	u64 start = stack->counters.instructions - walk->done;
	struct quick_stack quick = hold(stack);

	quick.books = false;
	quick.is_filtered = true;
	for (; edge < end; edge++) {
		cost_pair now = { start + edge_instructions(walk->run, edge) };

		if (edge->kind != CALL_EDGE_RETURN && targets[edge->to].entry &&
		    call_profile_may_recur(tracker, targets[edge->to].entry))
			break;
		if (!take_edge(&quick, stack, edge, targets, edge->to, now))
			break;
	}
	let_go(stack, &quick, PAIR(stack->counters));
	walk->edge = edge;
}

/* Goes on to the end of the run, or past the next edge that may matter. */
static void skip(struct run_walk *walk)
{
	const struct path_ref_run *run = walk->run;
	u32 instructions;
	u64 end_time;

	/* The time that the thread has waited goes to the frames that it had then. */
	if (walk->stack->data)
		call_profile_skip(walk->tracker, walk->stack, 0, walk->stack->counters.time);
	skip_plain_edges(walk);
	instructions = walk->edge < walk->end_edge ? edge_instructions(run, walk->edge) :
						     run_instructions(run);
	instructions -= walk->done;
	end_time = begin_move(walk, instructions);
	if (walk->stack->data)
		call_profile_skip(walk->tracker, walk->stack, instructions, end_time);
	end_move(walk, instructions);
	if (walk->edge < walk->end_edge)
		take_next_edge(walk);
}

void call_profile_take_paths(struct call_profile_tracker *tracker, struct moment *now,
			     const struct path_ref_run *run)
{
	struct run_walk walk = {
		.tracker = tracker,
		.stack = stack_at(tracker->stacks, now),
		.now = now,
		.run = run,
		.ref = run->first,
		.edge = run->edges + run->first_edge,
		.end_edge = run->edges + run->end_edge,
	};

	stack_arrive(tracker->stacks, walk.stack, run->first->block);
	while (walk.done < run_instructions(run)) {
		if (needs_steps(&walk))
			take_path(&walk);
		else
			skip(&walk);
	}
}

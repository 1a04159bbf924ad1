// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/fast-path.h"
#include "lib/stack/quick-stack.h"
#include "tools/analysis/call-paths.h"
#include "tools/analysis/follower.h"

/* With more steps than this, the expanded paths are forgotten. */
#define MAX_PART_STEPS BIT(20)

enum step_end {
	ENDS_NO_ARC,
	ENDS_KNOWN_ARC,
	ENDS_INDIRECTLY,
};

struct part_step {
	union {
		u32 arc;
		u32 block; /* if it ends indirectly */
	};
	u16 instructions;
	u8 end;
	bool is_last;
};

/* One run of path references on its way onto a stack. */
struct run_walk {
	struct call_paths *paths;
	struct call_profile_tracker *tracker;
	struct call_stack *stack;
	struct moment *now;
	const struct path_ref_run *run;
	const struct path_ref *ref; /* no later than the path that comes next */
	const struct call_edge *edge;
	const struct call_edge *end_edge;
	u32 done; /* instructions of the run */
};

/* In instructions of the run. */
static u32 next_stop(const struct run_walk *walk)
{
	return walk->edge < walk->end_edge ? edge_instructions(walk->run, walk->edge) :
					     run_instructions(walk->run);
}

/* Moves the clocks on, until so many instructions of the run are @done. */
static void advance(struct run_walk *walk, u32 done)
{
	struct call_stack *stack = walk->stack;
	struct moment *now = walk->now;

	time_cursor_seek(walk->run->cursor, now, now->position + done - walk->done);
	stack->counters.instructions += done - walk->done;
	stack->counters.time = max(stack->counters.time, now->time);
	stack->now.time = now->time;
	stack->now.ticks = now->ticks;
	walk->done = done;
}

/* Lists the steps between these two counts of the present path's instructions. */
static void expand_part(struct run_walk *walk, u32 start, u32 end)
{
	const struct stacks *stacks = walk->tracker->stacks;
	struct path_steps path;
	u32 done = 0;

	summary_expand(&stacks->timeline->flow, summary_of(walk->run->summaries, walk->ref), &path);
	path.steps[path.count - 1].next = walk->ref[1].block;
	for (const struct step *step = path.steps; done < end; step++) {
		const struct block *block = &stacks->blocks[step->block];
		struct part_step added = { .block = step->block,
					   .instructions = block->nr_instructions };

		done += block->nr_instructions;
		if (done <= start)
			continue;
		if (has_many_ways(block->kind)) {
			added.end = ENDS_INDIRECTLY;
		} else if (block->kind >= BRANCH_JUMP) {
			added.end = ENDS_KNOWN_ARC;
			added.arc = follower_find_arc(walk->tracker, walk->stack->data, step);
		}
		added.is_last = done == end;
		*vec_push(&walk->paths->steps) = added;
	}
}

/* Returns the first step of the part that begins after so many instructions of the run. */
static const struct part_step *find_part(struct run_walk *walk, const struct arc *context, u32 done)
{
	struct call_paths *paths = walk->paths;
	const struct path_summary *summary;
	u32 start, part = 0;
	u64 *number;

	while (instructions_between(walk->run->first, walk->ref + 1) <= done)
		walk->ref++;
	summary = summary_of(walk->run->summaries, walk->ref);
	start = done - instructions_between(walk->run->first, walk->ref);
	while (start && part < summary->nr_edges && summary->edges[part].instructions <= start)
		part++;
	/* A summary has more bytes than parts, so this sum is unique. */
	number = id_map_slot(&paths->parts, walk->ref->summary + part, context->id);
	if (unlikely(!*number)) {
		*number = paths->steps.count + 1;
		expand_part(walk, start,
			    part < summary->nr_edges ?
				    summary->edges[part].instructions :
				    instructions_between(walk->ref, walk->ref + 1));
	}
	return &paths->steps.items[*number - 1];
}

/* Only a path's last branch can have a target that varies. */
static u32 find_indirect_arc(struct run_walk *walk, const struct part_step *part_step)
{
	struct step step = { .block = part_step->block, .next = walk->ref[1].block, .taken = true };
	u64 *number = id_map_slot(&walk->paths->indirect, part_step - walk->paths->steps.items + 1,
				  step.next);

	if (unlikely(!*number))
		*number = follower_find_arc(walk->tracker, walk->stack->data, &step) + 1;
	return *number - 1;
}

/* For a step that leaves the present line of the time curve. Returns the time at its end. */
static __attribute__((noinline)) u64 change_line(struct run_walk *walk, u32 start, u32 end)
{
	advance(walk, start);
	/* As between deliveries of steps, a wait belongs to the code before it. */
	time_cursor_pass_wait(walk->run->cursor, walk->now);
	advance(walk, start);
	follower_catch_up(walk->tracker, walk->stack);
	advance(walk, end);
	return walk->stack->counters.time;
}

/* Books each arc up to the next stop. */
static void take_arcs(struct run_walk *walk, struct follower *follower)
{
	const struct time_line *line = &walk->run->cursor->line;
	u64 origin = walk->now->position - walk->done;
	u32 done = walk->done, stop = next_stop(walk);

	while (done < stop) {
		const struct part_step *step = find_part(walk, follower->context, done);

		do {
			u32 end = done + step->instructions;
			u64 time =
				likely(origin + end <= line->end) ?
					linear_clock_read(&line->time, origin + end - line->start) :
					change_line(walk, done, end);

			follower_run(follower, step->instructions, max(time, follower->time));
			if (likely(step->end != ENDS_NO_ARC))
				follower_end_arc(walk->tracker, follower,
						 likely(step->end == ENDS_KNOWN_ARC) ?
							 step->arc :
							 find_indirect_arc(walk, step));
			done = end;
		} while (!step++->is_last);
	}
	advance(walk, stop);
}

static bool may_recur(const struct call_profile_tracker *tracker, const struct function *function)
{
	return function && function->id < tracker->nr_open.count &&
	       tracker->nr_open.items[function->id];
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

		if (edge->kind != CALL_EDGE_RETURN && may_recur(tracker, targets[edge->to].entry))
			break;
		if (!take_edge(&quick, stack, edge, targets, edge->to, now))
			break;
	}
	let_go(stack, &quick, PAIR(stack->counters));
	walk->edge = edge;
}

/* Goes on to the next edge that may matter. @follower may be NULL. */
static void skip(struct run_walk *walk, struct follower *follower)
{
	u32 start = walk->done;

	/* Any function in an interrupt may show that it is a page fault. */
	if (!follower || !follower->interrupt_depth)
		skip_plain_edges(walk);
	advance(walk, next_stop(walk));
	if (!follower)
		return;
	follower_run(follower, walk->done - start, walk->stack->counters.time);
	follower_end_summed(follower);
}

void call_paths_take(struct call_paths *paths, struct moment *now, const struct path_ref_run *run)
{
	struct call_profile_tracker *tracker = paths->tracker;
	struct call_stack *stack = stack_at(tracker->stacks, now);
	struct run_walk walk = {
		.paths = paths,
		.tracker = tracker,
		.stack = stack,
		.now = now,
		.run = run,
		.ref = run->first,
		.edge = run->edges + run->first_edge,
		.end_edge = run->edges + run->end_edge,
	};

	if (paths->steps.count + paths->indirect.count > MAX_PART_STEPS)
		call_paths_free(paths);
	stack_arrive(tracker->stacks, stack, run->first->block);
	for (; walk.done < run_instructions(run); walk.edge++) {
		struct follower *follower = stack->data ? follower_catch_up(tracker, stack) : NULL;

		if (follower && follower_needs_arcs(tracker, follower))
			take_arcs(&walk, follower);
		else
			skip(&walk, follower);
		if (walk.edge == walk.end_edge)
			break;
		take_long_way(tracker->stacks, stack, walk.edge, walk.edge->to);
	}
}

void call_paths_free(struct call_paths *paths)
{
	vec_free(&paths->steps);
	id_map_free(&paths->parts);
	id_map_free(&paths->indirect);
}

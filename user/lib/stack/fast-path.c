// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Where no view is listening, plain calls and returns are booked here with
 * the stack's state in registers. Every other call edge goes the long way, through
 * stack_take_edge(), which defines the result.
 */
#include "lib/stack/fast-path.h"
#include "lib/stack/quick-stack.h"

struct quick_clock read_clock(const struct call_stack *stack, struct moment *now,
			      struct time_cursor *cursor, u64 instructions, u64 position)
{
	const struct time_line *line = &cursor->line;

	time_cursor_seek(cursor, now, position);
	/*
	 * The thread may come from a CPU that is ahead, and a line of seconds overflows the rate.
	 */
	if (unlikely(now->time < stack->counters.time ||
		     linear_clock_advance(&line->time, line->end - line->start) > U32_MAX))
		return (struct quick_clock){ { instructions, max(stack->counters.time, now->time) },
					     .position = position };
	return (struct quick_clock){
		.start = { instructions - (position - line->start), line->time.start },
		.rate = line->time.whole << RATE_SHIFT | line->time.fraction,
		.length = line->end - line->start,
		.position = line->start,
	};
}

/*
 * Gives the same as read_clock(), more quickly: with cycle counts, nearly every call edge lies on a
 * new line. Only the time is worked out, and @cursor's own line is left behind for the next seek to
 * load. Inlined, this would take registers from the loop over the call edges.
 */
__attribute__((noinline)) struct quick_clock next_clock(const struct call_stack *stack,
							struct moment *now,
							struct time_cursor *cursor,
							u64 instructions, u64 position)
{
	const struct time_point *next = cursor->next;
	u64 from, to, length;

	if (unlikely(position <= cursor->line.end || !cursor->timed || now->stream->clock.count))
		return read_clock(stack, now, cursor, instructions, position);
	while (next->position < position)
		next++;
	from = max(now->time, next[-1].ticks);
	to = max(from, next->ticks);
	length = next->position - next[-1].position;
	if (unlikely(from < stack->counters.time || ((to - from) | length) > U32_MAX))
		return read_clock(stack, now, cursor, instructions, position);
	cursor->next = next;
	return (struct quick_clock){
		.start = { instructions - (position - next[-1].position), from },
		.rate = (((to - from) << RATE_SHIFT) + length - 1) / length,
		.length = length,
		.position = next[-1].position,
	};
}

/* Jumps between a function and its parts change no frame, and need not go the long way again. */
static void learn_extent(struct stacks *stacks, u32 block)
{
	const struct function *function = function_around(&stacks->functions, block);

	stacks->targets[block].extent = function && function->parent ?
						function->parent->extent :
						extent_of(&stacks->functions, block);
}

/*
 * For a view that hears of each frame: plain calls and returns, going by the edge alone. The blocks
 * that stack_take_edge() looks at are seldom in the processor's caches.
 */
static bool take_watched_edge(struct stacks *stacks, struct call_stack *stack,
			      const struct call_edge *edge, u32 to)
{
	const struct frame *top = top_frame(stack);

	if (top->kind == FRAME_THUNK)
		return false;
	if (edge->kind == CALL_EDGE_CALL && stacks->targets[to].entry)
		push_frame(stacks, stack, FRAME_CALLED, stacks->targets[to].entry, edge->from,
			   edge->returns_to);
	else if (edge->kind == CALL_EDGE_RETURN && top->kind == FRAME_CALLED &&
		 top->returns_to == to && to != NOWHERE && stack->frames.count > 1)
		pop_frame(stacks, stack, true);
	else
		return false;
	return true;
}

void take_long_way(struct stacks *stacks, struct call_stack *stack, const struct call_edge *edge,
		   u32 to)
{
	if (take_watched_edge(stacks, stack, edge, to))
		return;
	if (edge->kind != CALL_EDGE_JUMP || extent_of(&stacks->functions, to) != edge->extent)
		stack_take_edge(stacks, stack, edge->from, to);
	if (edge->kind == CALL_EDGE_JUMP) {
		learn_extent(stacks, edge->from);
		learn_extent(stacks, to);
	}
	stack_arrive(stacks, stack, to);
}

static __always_inline struct quick_stack hold_for_view(struct stacks *stacks,
							struct call_stack *stack, bool is_unwatched)
{
	const struct stack_view *ops = &stacks->ops;

	if (is_unwatched)
		return hold(stack, true);
	return hold_filtered(stacks, stack,
			     ops->ignores_callees ? ops->ignores_callees(stacks, stack) :
						    !ops->enter && !ops->leave);
}

/* It is compiled by itself for "spt report", which has no callbacks and no filter. */
static __always_inline void take_path_refs(struct stacks *stacks, struct moment *moment,
					   struct path_ref_run *run, bool is_unwatched)
{
	struct call_stack *stack = stack_at(stacks, moment);
	const struct target *targets = stacks->targets;
	const struct path_summaries summaries = *run->summaries;
	const u32 *end = run->end;
	struct quick_stack quick;
	struct quick_clock clock;
	u64 ran; /* instructions from the clock's start to the path reference's */

	stack_arrive(stacks, stack, path_ref_block(*run->first));
	quick = hold_for_view(stacks, stack, is_unwatched);
	clock = read_clock(stack, moment, run->cursor, stack->counters.instructions,
			   moment->position);
	ran = moment->position - clock.position;
	for (const u32 *path_ref = run->first; path_ref < end; path_ref++) {
		const struct path_summary *summary = summary_of(&summaries, *path_ref);

		prefetch_summaries(&summaries, path_ref, end, 0);
		if (unlikely(!summary_instructions(summary)))
			summary = summaries_learn(run->summaries, &stacks->functions,
						  &stacks->timeline->flow, *path_ref, run->rules);
		for (const struct call_edge *edge = summary->edges,
					    *last = edge + summary->nr_edges;
		     edge < last; edge++) {
			u32 to = edge->to ?: path_ref_block(path_ref[1]);
			u64 along = ran + edge->instructions;
			cost_pair now;

			if (unlikely(along > clock.length)) {
				u64 position = clock.position + along;

				clock = next_clock(stack, moment, run->cursor,
						   clock.start[0] + along, position);
				along = position - clock.position;
				ran = along - edge->instructions;
			}
			now = clock.start + (cost_pair){ along, clock.rate * along >> RATE_SHIFT };
			if (likely(take_edge(&quick, stack, edge, targets, to, now)))
				continue;
			let_go(stack, &quick, now);
			stack->now.time = now[1];
			take_long_way(stacks, stack, edge, to);
			quick = hold_for_view(stacks, stack, is_unwatched);
		}
		ran += summary_instructions(summary);
	}
	time_cursor_seek(run->cursor, moment, clock.position + ran);
	stack->now.time = moment->time;
	stack->now.ticks = moment->ticks;
	let_go(stack, &quick,
	       (cost_pair){ clock.start[0] + ran, max(stack->counters.time, moment->time) });
}

static __attribute__((noinline)) void
take_filtered_path_refs(struct stacks *stacks, struct moment *moment, struct path_ref_run *run)
{
	take_path_refs(stacks, moment, run, false);
}

void stacks_take_path_refs(struct view *view, struct moment *moment, struct path_ref_run *run)
{
	struct stacks *stacks = to_stacks(view);

	if (stacks->is_unwatched)
		take_path_refs(stacks, moment, run, true);
	else
		take_filtered_path_refs(stacks, moment, run);
}

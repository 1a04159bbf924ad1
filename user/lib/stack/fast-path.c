// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Stitches the partial results of the decoding threads onto the real stacks. An edge that is not
 * plain goes the long way, through stack_take_edge(), which defines the result.
 */
#include "lib/stack/fast-path.h"
#include "lib/stack/partial.h"
#include "lib/stack/quick-stack.h"

/* In shares. A big program's functions do not fit the nearest caches. */
#define PREFETCH_SHARES 8

/* One run on its way onto a stack. */
struct stitch {
	struct stacks *stacks;
	struct call_stack *stack;
	struct moment *now;
	struct time_cursor *cursor;
	struct quick_clock clock;
	u32 origin; /* see start_clock() */
	u64 earliest;
};

const struct symbol any_thunk;

/* Jumps between a function and its parts change no frame, and need not go the long way again. */
static void learn_extent(struct stacks *stacks, u32 block)
{
	const struct function *function = function_around(&stacks->functions, block);
	const struct symbol *extent = extent_of(&stacks->functions, block);

	if (function && function->role == ROLE_THUNK)
		extent = &any_thunk;
	else if (function && function->parent)
		extent = function->parent->extent;
	store_target(&stacks->targets[block],
		     (struct target){ stacks->targets[block].entry, extent });
}

/* Goes by the edge alone. The blocks that stack_take_edge() looks at are seldom in the caches. */
static __always_inline bool take_plain_edge(struct stacks *stacks, struct call_stack *stack,
					    const struct call_edge *edge, u32 to)
{
	struct function *entry;

	if (edge->kind == CALL_EDGE_RETURN)
		return take_plain_return(stacks, stack, to);
	entry = top_frame(stack)->kind == FRAME_THUNK ? NULL : stacks->targets[to].entry;
	if (edge->kind != CALL_EDGE_CALL) {
		enum jump_effect effect = effect_of_jump(edge, stacks->targets, to);

		if (effect != JUMP_ENTERS || !entry)
			return effect == JUMP_STAYS;
		push_tail_call(stacks, stack, entry);
	} else if (entry) {
		push_frame(stacks, stack, FRAME_CALLED, entry, edge->from, edge->returns_to);
	}
	return entry;
}

static void take_other_edge(struct stacks *stacks, struct call_stack *stack,
			    const struct call_edge *edge, u32 to)
{
	bool is_jump = edge->kind == CALL_EDGE_JUMP || edge->kind == CALL_EDGE_INDIRECT_JUMP;

	if (!is_jump || leaves_extent(&stacks->functions, edge->from, to))
		stack_take_edge(stacks, stack, edge->from, to);
	if (is_jump) {
		learn_extent(stacks, edge->from);
		learn_extent(stacks, to);
	}
	stack_arrive(stacks, stack, to);
}

static __always_inline void take_any_edge(struct stacks *stacks, struct call_stack *stack,
					  const struct call_edge *edge, u32 to)
{
	if (unlikely(!take_plain_edge(stacks, stack, edge, to)))
		take_other_edge(stacks, stack, edge, to);
	else if (unlikely(!stack->frames.count))
		stack_arrive(stacks, stack, to);
}

void take_long_way(struct stacks *stacks, struct call_stack *stack, const struct call_edge *edge,
		   u32 to)
{
	take_any_edge(stacks, stack, edge, to);
}

/* Whether calls from the top frame would be selected ones, if their functions are not named. */
static bool selects_callees(const struct stacks *stacks, const struct call_stack *stack)
{
	return stack_depth(stack) && stack_depth(stack) < stacks->max_depth;
}

/* Whether the calls that a decoding thread has paired would be just as plain on @stack. */
static bool fits_plain_calls(const struct call_stack *stack)
{
	return top_frame(stack)->kind != FRAME_THUNK &&
	       stack->frames.count < MAX_STACK_DEPTH - MAX_PAIRED_EDGES;
}

static bool may_skip_calls(struct stacks *stacks, struct call_stack *stack)
{
	return fits_plain_calls(stack) &&
	       (!selects_callees(stacks, stack) ||
		(stacks->ops.skips_callees && stacks->ops.skips_callees(stacks, stack)));
}

static __always_inline void take_timed_edge(struct stitch *stitch, const struct call_edge *edge)
{
	cost_pair now = clock_at(&stitch->clock, &stitch->origin, edge->instructions,
				 stitch->earliest, stitch->now, stitch->cursor);

	PAIR(stitch->stack->counters) = now;
	stitch->stack->now.time = now[1];
	take_any_edge(stitch->stacks, stitch->stack, edge, edge->to);
}

static __attribute__((noinline)) void
take_each_edge(struct stitch *stitch, const struct call_edge *edges, size_t first, size_t end)
{
	for (size_t i = first; i < end; i++)
		take_timed_edge(stitch, &edges[i]);
}

/* Whether the view can do without the edges of @call, which has returned. */
static bool passes_call(struct stitch *stitch, const struct paired_call *call, struct cost start)
{
	struct call_stack *stack = stitch->stack;
	struct stacks *stacks = stitch->stacks;

	if (may_skip_calls(stacks, stack))
		return true;
	if (!stacks->ops.takes_call || selects_some_calls(stacks->selection) ||
	    !fits_plain_calls(stack))
		return false;
	cost_add(&start, unpack_cost(call->entered));
	stack->counters.instructions = start.instructions;
	stack->counters.time = start.time;
	return stacks->ops.takes_call(stacks, stack, call);
}

static void take_calls(struct stitch *stitch, const struct partial *partial,
		       const struct path_ref_run *run)
{
	const struct partial_run *reduced = &partial->runs.items[run->index];
	const struct paired_call *call = partial->calls.items + reduced->first;
	const struct cost start = { stitch->stack->counters.instructions, reduced->time };
	const struct call_edge *edges = run->edges + run->first_edge;
	size_t edge = 0;

	while (call < partial->calls.items + reduced->end) {
		for (; edge < call->first_edge; edge++)
			take_timed_edge(stitch, &edges[edge]);
		/* A tail call is never passed whole, since its return also ends its caller. */
		if (call->size && edges[edge].kind == CALL_EDGE_CALL &&
		    passes_call(stitch, call, start)) {
			edge = call->last_edge + 1;
			call += call->size;
			continue;
		}
		take_timed_edge(stitch, &edges[edge++]);
		/* The view has heard of this call, but may need nothing of what it does. */
		if (call->size > 1 && may_skip_calls(stitch->stacks, stitch->stack)) {
			edge = call->last_edge;
			call += call->size;
		} else {
			call++;
		}
	}
	take_each_edge(stitch, edges, edge, run->end_edge - run->first_edge);
}

static void book_stretch(struct stitch *stitch, const struct partial *partial,
			 const struct partial_stretch *stretch)
{
	struct function **functions = stitch->stacks->functions.all.items;
	const struct function_share *shares = partial->shares.items;
	struct call_stack *stack = stitch->stack;

	for (u32 i = stretch->first_share; i < stretch->end_share; i++) {
		struct function *function = functions[shares[i].function];

		if (likely(i + PREFETCH_SHARES < partial->shares.count))
			__builtin_prefetch(functions[shares[i + PREFETCH_SHARES].function]);
		function->calls += shares[i].calls;
		cost_add(&function->self, unpack_cost(shares[i].self));
		cost_subtract(&function->self, unpack_cost(shares[i].callees));
		if (!count_frames(stack, function))
			cost_add(&function->total, unpack_cost(shares[i].total));
	}
	cost_subtract(&top_frame(stack)->function->self, stretch->cost);
}

/* Where the real stack is not as a stretch supposes, the rest of the run is taken edge by edge. */
static void take_stretches(struct stitch *stitch, const struct partial *partial,
			   const struct path_ref_run *run)
{
	const struct partial_run *reduced = &partial->runs.items[run->index];
	u32 done = 0, first = run->first_edge;

	for (u32 i = reduced->first; i < reduced->end; i++) {
		const struct partial_stretch *stretch = &partial->stretches.items[i];

		if (unlikely(stretch->has_calls && !fits_plain_calls(stitch->stack))) {
			while (edge_instructions(run, &run->edges[first]) <= done)
				first++;
			take_each_edge(stitch, run->edges, first, run->end_edge);
			return;
		}
		if (stretch->first_share < stretch->end_share &&
		    selects_callees(stitch->stacks, stitch->stack))
			book_stretch(stitch, partial, stretch);
		take_each_edge(stitch, partial->edges.items, stretch->first_edge,
			       stretch->end_edge);
		if (stretch->first_edge < stretch->end_edge)
			done = edge_instructions(run, &partial->edges.items[stretch->end_edge - 1]);
	}
}

/* NULL unless a decoding thread has reduced the run, and in the way that is needed. */
static const struct partial *find_partial(const struct stitch *stitch,
					  const struct path_ref_run *run)
{
	const struct partial *partial = run->partial;
	const struct partial_run *reduced;

	if (!partial || partial->reduction != stitch->stacks->reduction)
		return NULL;
	reduced = &partial->runs.items[run->index];
	/* The thread may come from a CPU whose clock is ahead. */
	if (partial->reduction != REDUCE_TO_OPEN_CALLS && reduced->time != stitch->earliest)
		return NULL;
	return reduced->first < reduced->end ? partial : NULL;
}

void stacks_take_path_refs(struct stacks *stacks, struct moment *now, struct path_ref_run *run)
{
	struct call_stack *stack = stack_at(stacks, now);
	struct stitch stitch = { stacks, stack, now, run->cursor,
				 .earliest = stack->counters.time };
	u64 end = now->position + run_instructions(run), before = stack->counters.instructions;
	const struct partial *partial = find_partial(&stitch, run);

	stack_arrive(stacks, stack, run->first->block);
	stitch.clock = start_clock(run, now, before, stitch.earliest, &stitch.origin);
	if (!partial)
		take_each_edge(&stitch, run->edges, run->first_edge, run->end_edge);
	else if (partial->reduction == REDUCE_TO_CALLS)
		take_calls(&stitch, partial, run);
	else
		take_stretches(&stitch, partial, run);
	time_cursor_seek(run->cursor, now, end);
	stack->now.time = now->time;
	stack->now.ticks = now->ticks;
	stack->counters.instructions = before + run_instructions(run);
	stack->counters.time = max(stack->counters.time, now->time);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/partial.h"

/* One thread's state. All zeroes to begin with. */
struct reducer {
	VEC(struct paired_frame) frames;
	VEC(struct function_sum) sums;
	VEC(u32) called;
};

/*
 * The merge will push the frames that are still open, so for those this notes only what their finished
 * callees cost. Returns the same for the real top frame.
 */
static struct cost add_shares(struct reducer *reducer, struct partial *partial,
			      struct pairing *pairing)
{
	packed_cost callees = pairing->callees;

	for (const struct paired_frame *frame = pairing->top; frame > pairing->frames; frame--) {
		pairing->sums[frame->function].total = frame->earlier_total;
		*vec_push(&partial->shares) =
			(struct function_share){ frame->function - 1, .callees = callees };
		callees = frame->earlier_callees;
	}
	for (const u32 *called = reducer->called.items; called < pairing->called; called++) {
		struct function_sum *sum = &pairing->sums[*called];

		*vec_push(&partial->shares) =
			(struct function_share){ *called - 1, sum->calls, sum->self,
						 .total = sum->total };
		*sum = (struct function_sum){};
	}
	pairing->called = reducer->called.items;
	return unpack_cost(callees);
}

/* Ends with the edge that pair_plain_edges() has stopped at. */
static void add_stretch(struct reducer *reducer, struct partial *partial, struct pairing *pairing,
			bool has_calls)
{
	struct partial_stretch stretch = { .has_calls = has_calls,
					   .first_share = partial->shares.count,
					   .first_edge = partial->edges.count };

	for (const struct paired_frame *frame = pairing->frames + 1; frame <= pairing->top; frame++)
		*vec_push(&partial->edges) = *frame->edge;
	if (pairing->edge < pairing->end)
		*vec_push(&partial->edges) = *pairing->edge;
	if (partial->reduction == REDUCE_TO_COSTS)
		stretch.cost = add_shares(reducer, partial, pairing);
	stretch.end_share = partial->shares.count;
	stretch.end_edge = partial->edges.count;
	*vec_push(&partial->stretches) = stretch;
}

static void add_stretches(struct reducer *reducer, struct partial *partial, struct pairing *pairing,
			  struct partial_run *added)
{
	vec_slot(&reducer->sums, pairing->nr_functions);
	vec_reserve(&reducer->called, pairing->nr_functions + 1);
	pairing->sums = reducer->sums.items;
	pairing->called = reducer->called.items;
	added->first = partial->stretches.count;
	for (; pairing->edge < pairing->end; pairing->edge++) {
		const struct call_edge *first = pairing->edge;

		pair_plain_edges(pairing);
		add_stretch(reducer, partial, pairing, pairing->edge > first);
	}
	added->end = partial->stretches.count;
}

static void add_calls(struct partial *partial, struct pairing *pairing, struct partial_run *added)
{
	vec_reserve(&partial->calls, partial->calls.count + (pairing->end - pairing->edge));
	pairing->next_call = partial->calls.items + partial->calls.count;
	for (; pairing->edge < pairing->end; pairing->edge++)
		pair_plain_edges(pairing);
	added->first = partial->calls.count;
	added->end = partial->calls.count = pairing->next_call - partial->calls.items;
}

/*
 * The merge finds the plain functions as it meets them, and this thread may run ahead of it. That
 * only leaves it more edges.
 */
static void add_run(struct view *view, void *scratch, void *result, struct moment *now,
		    const struct path_ref_run *run)
{
	const struct stacks *stacks = container_of(view, struct stacks, view);
	u32 nr_edges = run->end_edge - run->first_edge;
	struct reducer *reducer = scratch;
	struct partial *partial = result;
	struct partial_run *added = vec_slot(&partial->runs, run->index);
	struct pairing pairing;
	cost_pair end;

	*added = (struct partial_run){ .time = now->time };
	if (!nr_edges || nr_edges > MAX_PAIRED_EDGES)
		return;
	vec_reserve(&reducer->frames, nr_edges + 1);
	pairing = (struct pairing){
		.stacks = stacks,
		.plain_entries = stacks->plain_entries,
		.nr_functions = stacks->nr_plain_functions,
		.reduction = partial->reduction,
		.first = run->edges + run->first_edge,
		.edge = run->edges + run->first_edge,
		.end = run->edges + run->end_edge,
		.frames = reducer->frames.items,
		.now = now,
		.cursor = run->cursor,
		.start_time = now->time,
	};
	pairing.clock = start_clock(run, now, 0, 0, &pairing.origin);
	if (partial->reduction == REDUCE_TO_CALLS)
		add_calls(partial, &pairing, added);
	else
		add_stretches(reducer, partial, &pairing, added);
	/* A run that took seconds has overflowed its packed costs. */
	end = clock_at(&pairing.clock, &pairing.origin, pairing.end[-1].instructions, 0, now,
		       run->cursor);
	if (end[1] - added->time > U32_MAX)
		added->end = added->first;
}

static void partial_free(void *pointer)
{
	struct partial *partial = pointer;

	vec_free(&partial->runs);
	vec_free(&partial->calls);
	vec_free(&partial->stretches);
	vec_free(&partial->shares);
	vec_free(&partial->edges);
}

static void reducer_free(void *pointer)
{
	struct reducer *reducer = pointer;

	vec_free(&reducer->frames);
	vec_free(&reducer->sums);
	vec_free(&reducer->called);
}

static bool begin_chunk(struct view *view, void *pointer)
{
	struct partial *partial = pointer;

	partial->reduction = container_of(view, struct stacks, view)->reduction;
	partial->calls.count = partial->stretches.count = 0;
	partial->shares.count = partial->edges.count = 0;
	return partial->reduction != REDUCE_NOTHING;
}

const struct chunk_view stacks_by_chunk = {
	.scratch_size = sizeof(struct reducer),
	.partial_size = sizeof(struct partial),
	.begin = begin_chunk,
	.path_refs = add_run,
	.free_scratch = reducer_free,
	.free_partial = partial_free,
};

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/partial.h"
#include "lib/stack/quick-stack.h"

/* No block has this number. */
#define NO_RETURN U32_MAX

/* One thread's state. All zeroes to begin with. */
struct reducer {
	/* Copies of what the stacks know, which lead to copies of the functions. */
	struct target *targets;
	size_t targets_size;
	VEC(struct function *) functions; /* by their id */
	VEC(struct function *) called;	  /* in this stretch */
	/* In place of its call, each has the index of the edge that began it. */
	struct frame frames[MAX_PARTIAL_DEPTH + 1];
};

struct function_copy {
	struct function function;
	struct function *original;
};

static struct function *copy_function(struct reducer *reducer, struct function *original)
{
	struct function **known = vec_slot(&reducer->functions, original->id);
	struct function_copy *copy;

	if (*known)
		return *known;
	copy = xcalloc(1, sizeof(*copy));
	copy->original = original;
	copy->function.role = original->role;
	vec_reserve(&reducer->called, reducer->functions.count);
	return *known = &copy->function;
}

/*
 * The merge learns targets as it meets them, and this thread may run ahead of it. That only leaves
 * it more edges. Views must hear of every call of a function that the selection names or of spt's
 * own probes, so those stay unknown here. Returns whether anything is new.
 */
static bool copy_target(struct reducer *reducer, const struct stacks *stacks, u32 block)
{
	struct target target = load_target(&stacks->targets[block]);
	struct target *copy = &reducer->targets[block];

	if (target.entry && (target.entry->wanted || target.entry->role == ROLE_TRACER))
		return false;
	if (target.entry)
		target.entry = copy_function(reducer, target.entry);
	if (target.entry == copy->entry && target.extent == copy->extent)
		return false;
	*copy = target;
	return true;
}

/* One run on its way through the loop. */
struct pairing {
	struct partial *partial;
	struct reducer *reducer;
	const struct target *targets;
	const struct call_edge *edges;
	struct quick_stack quick;
	struct function **called; /* the end of the reducer's */
	struct moment *now;
	struct time_cursor *cursor;
	struct quick_clock clock;
	u32 origin; /* what an edge's instructions would be at the clock's start */
};

static __always_inline bool take_entry(struct pairing *pairing, u32 index, cost_pair now)
{
	const struct call_edge *edge = &pairing->edges[index];
	struct function *function = pairing->targets[edge->to].entry;
	struct quick_stack *quick = &pairing->quick;

	if (likely(edge->kind == CALL_EDGE_CALL)) {
		if (unlikely(!push(quick, NULL, FRAME_CALLED, function, index, edge->returns_to,
				   now)))
			return false;
	} else {
		enum jump_effect effect = effect_of_jump(edge, pairing->targets, edge->to);

		/* A chain of tail calls may go on in the real stack, where it must be searched. */
		if (effect != JUMP_ENTERS || quick->top == quick->floor)
			return effect == JUMP_STAYS;
		if (unlikely(!take_jump(quick, NULL, function, now)))
			return false;
		quick->top->call = index;
	}
	if (quick->books && unlikely(function->calls == 1))
		*pairing->called++ = function;
	return true;
}

static __always_inline bool take_exit(struct pairing *pairing, u32 index, cost_pair now)
{
	u32 call;

	if (unlikely(!take_return(&pairing->quick, pairing->edges[index].to, now)))
		return false;
	call = pairing->quick.top[1].call;
	if (!pairing->quick.books && index - call <= UINT16_MAX)
		pairing->partial->reaches.items[call] = index - call;
	return true;
}

/* Returns the index of the first edge that is not plain, or @end. */
static __always_inline u32 take_plain_edges(struct pairing *kept, size_t index, size_t end,
					    bool books)
{
	/* In a copy, the members stay in registers across the stores to frames and functions. */
	struct pairing pairing = *kept;

	pairing.quick.books = pairing.quick.sums_callees = books;
	pairing.quick.is_filtered = false;
	for (; index < end; index++) {
		const struct call_edge *edge = &pairing.edges[index];
		cost_pair now = {};

		if (books)
			now = clock_at(&pairing.clock, &pairing.origin, edge->instructions, 0,
				       pairing.now, pairing.cursor);
		if (unlikely(edge->kind == CALL_EDGE_RETURN ? !take_exit(&pairing, index, now) :
							      !take_entry(&pairing, index, now)))
			break;
	}
	kept->quick.top = pairing.quick.top;
	kept->quick.callees = pairing.quick.callees;
	kept->called = pairing.called;
	kept->clock = pairing.clock;
	kept->origin = pairing.origin;
	return index;
}

static void add_shares(struct pairing *pairing)
{
	struct function **first = pairing->reducer->called.items;

	for (struct function **called = first; called < pairing->called; called++) {
		*vec_push(&pairing->partial->shares) = (struct function_share){
			container_of(*called, struct function_copy, function)->original,
			(*called)->costs,
		};
		(*called)->costs = (struct function_costs){};
	}
	pairing->called = first;
}

/* The merge will push and book the frames that are open. @last is the edge after those, or NULL. */
static void end_stretch(struct pairing *pairing, const struct call_edge *last)
{
	struct partial *partial = pairing->partial;
	struct quick_stack *quick = &pairing->quick;
	struct partial_stretch stretch = { .first_share = partial->shares.count,
					   .first_edge = partial->edges.count };

	for (const struct frame *frame = quick->floor + 1; frame <= quick->top; frame++)
		*vec_push(&partial->edges) = pairing->edges[frame->call];
	for (const struct frame *frame = quick->top; frame > quick->floor; frame--) {
		frame->function->calls--;
		frame->function->nr_frames--;
		PAIR(frame->function->self) -= quick->callees;
		quick->callees = PAIR(frame->earlier_callees);
	}
	PAIR(stretch.cost) = quick->callees;
	quick->callees = (cost_pair){};
	if (last)
		*vec_push(&partial->edges) = *last;
	add_shares(pairing);
	stretch.end_share = partial->shares.count;
	stretch.end_edge = partial->edges.count;
	*vec_push(&partial->stretches) = stretch;
}

static bool learn_targets(struct pairing *pairing, const struct stacks *stacks,
			  const struct call_edge *edge)
{
	struct reducer *reducer = pairing->reducer;
	size_t nr_called = pairing->called - reducer->called.items;
	bool is_new =
		copy_target(reducer, stacks, edge->to) || copy_target(reducer, stacks, edge->from);

	pairing->called = reducer->called.items + nr_called;
	return is_new;
}

static __always_inline void pair_edges(struct pairing *pairing, const struct stacks *stacks,
				       const struct path_ref_run *run, bool books)
{
	u32 index = run->first_edge;

	while ((index = take_plain_edges(pairing, index, run->end_edge, books)) < run->end_edge) {
		const struct call_edge *edge = &run->edges[index];

		if (edge->kind != CALL_EDGE_RETURN && learn_targets(pairing, stacks, edge))
			continue;
		if (books)
			end_stretch(pairing, edge);
		pairing->quick.top = pairing->reducer->frames;
		index++;
	}
}

static __attribute__((noinline)) void reduce_to_costs(struct pairing *pairing,
						      const struct stacks *stacks,
						      const struct path_ref_run *run)
{
	struct partial *partial = pairing->partial;
	struct partial_run added = { pairing->now->time,
				     .first_stretch = partial->stretches.count };

	pairing->clock = start_clock(run, pairing->now, 0, 0, &pairing->origin);
	pair_edges(pairing, stacks, run, true);
	end_stretch(pairing, NULL);
	added.end_stretch = partial->stretches.count;
	*vec_slot(&partial->runs, run->index) = added;
}

static __attribute__((noinline)) void reduce_to_pairs(struct pairing *pairing,
						      const struct stacks *stacks,
						      const struct path_ref_run *run)
{
	struct partial *partial = pairing->partial;

	vec_reserve(&partial->reaches, run->end_edge + 1);
	memset(partial->reaches.items + run->first_edge, 0,
	       (run->end_edge - run->first_edge) * sizeof(u16));
	pair_edges(pairing, stacks, run, false);
}

static void start_reducer(struct reducer *reducer, const struct stacks *stacks)
{
	reducer->targets_size = stacks->targets_size;
	reducer->targets = xreserve(reducer->targets_size);
	vec_reserve(&reducer->called, 1);
	fill_frame(reducer->frames, FRAME_CALLED, NULL, NOWHERE, NO_RETURN);
}

static void add_run(struct view *view, void *scratch, void *result, struct moment *now,
		    const struct path_ref_run *run)
{
	const struct stacks *stacks = container_of(view, struct stacks, view);
	struct reducer *reducer = scratch;
	struct partial *partial = result;
	struct pairing pairing;

	if (!reducer->targets)
		start_reducer(reducer, stacks);
	pairing = (struct pairing){
		.partial = partial,
		.reducer = reducer,
		.targets = reducer->targets,
		.edges = run->edges,
		.quick = { reducer->frames, reducer->frames,
			   .ceiling = reducer->frames + MAX_PARTIAL_DEPTH },
		.called = reducer->called.items,
		.now = now,
		.cursor = run->cursor,
	};
	if (partial->reduction == REDUCE_TO_COSTS)
		reduce_to_costs(&pairing, stacks, run);
	else
		reduce_to_pairs(&pairing, stacks, run);
}

static void partial_free(void *pointer)
{
	struct partial *partial = pointer;

	vec_free(&partial->runs);
	vec_free(&partial->stretches);
	vec_free(&partial->shares);
	vec_free(&partial->edges);
	vec_free(&partial->reaches);
}

static void reducer_free(void *pointer)
{
	struct reducer *reducer = pointer;

	if (reducer->targets)
		unreserve(reducer->targets, reducer->targets_size);
	vec_for_each(function, &reducer->functions)
		free(*function);
	vec_free(&reducer->functions);
	vec_free(&reducer->called);
}

static bool begin_chunk(struct view *view, void *pointer)
{
	struct partial *partial = pointer;

	partial->reduction = container_of(view, struct stacks, view)->reduction;
	partial->stretches.count = partial->shares.count = partial->edges.count = 0;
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

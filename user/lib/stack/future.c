// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/frame-search.h"
#include "lib/stack/future.h"

/* Flags the return address of a signal handler, which is seldom reached by a return instruction. */
#define MAY_BE_SKIPPED 1

struct jump {
	u64 number; /* see thread_stacks.nr_jumps */
	u64 target;
	size_t first; /* index of its first return; its returns end where the next jump's begin */
};

struct thread_future {
	VEC(struct jump) jumps;
	struct return_list returns;
	/* Used only during the lookahead pass. */
	u64 nr_jumps;
	bool is_listing;
	bool is_in_runtime; /* in Go's runtime, which may resume the same goroutine */
	VEC(u32) calls;	    /* those made since the last jump that are still open */
};

struct future {
	struct view view;
	struct timeline timeline;
	struct functions functions;
	struct thread_future *threads; /* as in stacks.threads */
	size_t nr_threads;
};

static u64 hash_place(struct place place)
{
	return ((size_t)place.symbol * GOLDEN_RATIO_64 + place.offset) << 1;
}

u64 return_to_block(struct stacks *stacks, u32 block)
{
	return hash_place(place_of(stacks, block));
}

size_t add_return_of(struct stacks *stacks, const struct frame *frame, struct return_list *list)
{
	if (frame->call != NOWHERE || frame->kind == FRAME_INTERRUPT)
		*vec_push(&list->places) = hash_place(resume_place(stacks, frame)) |
					   (frame->call == NOWHERE ? MAY_BE_SKIPPED : 0);
	return list->places.count;
}

size_t returns_matched(struct returns expected, struct returns seen)
{
	size_t matched = 0;

	for (size_t i = 0; i < expected.count && matched < seen.count; i++) {
		if ((expected.places[i] & ~MAY_BE_SKIPPED) == seen.places[matched])
			matched++;
		else if (!(expected.places[i] & MAY_BE_SKIPPED))
			return matched;
	}
	/* Any further returns come from frames that are not known, so they count as matching. */
	return seen.count;
}

static struct thread_future *thread_at(struct future *future, const struct moment *now)
{
	return &future->threads[thread_index(future->timeline.trace, now)];
}

static u64 hash_block(struct future *future, u32 block)
{
	return hash_place(place_in_block(&future->functions.names, block, 0));
}

static bool ends_last_call(struct future *future, const struct thread_future *thread, u32 to)
{
	return thread->calls.count &&
	       call_returns_to(&future->functions.names, *vec_last(&thread->calls), to);
}

static void take_jump(struct future *future, struct thread_future *thread, u32 to)
{
	*vec_push(&thread->jumps) = (struct jump){ thread->nr_jumps, hash_block(future, to),
						   thread->returns.places.count };
	thread->calls.count = 0;
	thread->is_listing = true;
}

static void take_return(struct future *future, struct thread_future *thread, u32 to)
{
	if (ends_last_call(future, thread, to))
		thread->calls.count--;
	else if (is_trampoline(&future->timeline.flow.graph.blocks[to]))
		return;
	else if (thread->calls.count || to == NOWHERE ||
		 thread->returns.places.count - vec_last(&thread->jumps)->first == MAX_RETURNS)
		thread->is_listing = false;
	else
		*vec_push(&thread->returns.places) = hash_block(future, to);
}

static void take_switch(struct future *future, struct thread_future *thread, enum exit_kind exit,
			u32 to)
{
	/*
	 * Some stack switches are only a return to the last caller: from a function with a
	 * variable-length array, or to a goroutine whose stack has grown.
	 */
	bool goes_on = (exit == EXIT_NONLOCAL || thread->is_in_runtime) && thread->is_listing &&
		       ends_last_call(future, thread, to);

	thread->is_in_runtime = exit == EXIT_GO_LEAVE;
	if (goes_on)
		thread->calls.count--;
	else if (exit != EXIT_GO_LEAVE)
		take_jump(future, thread, to);
	thread->nr_jumps++;
}

static void take_edge(struct future *future, struct thread_future *thread, u32 from, u32 to)
{
	const struct graph *graph = &future->timeline.flow.graph;
	const struct block *block = &graph->blocks[from];
	enum exit_kind exit = exit_of(&future->functions, from);

	if (exit >= EXIT_NONLOCAL) {
		take_switch(future, thread, exit, to);
		return;
	}
	if (thread->is_in_runtime) {
		const struct function *function = function_around(&future->functions, to);

		thread->is_listing &= !function || function->role != ROLE_GO_EXECUTE;
		return;
	}
	if (!thread->is_listing ||
	    image_region(graph->image, block->region)->overlay == &graph->image->kernel)
		return;
	if (exit != EXIT_PLAIN && thread->calls.count)
		thread->calls.count--;
	if (block->kind == BRANCH_CALL || block->kind == BRANCH_INDIRECT_CALL)
		*vec_push(&thread->calls) = from;
	else if (block->kind == BRANCH_RETURN && exit != EXIT_RETPOLINE)
		take_return(future, thread, to);
	thread->is_listing &= thread->calls.count < MAX_STACK_DEPTH;
}

static void take_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	struct future *future = container_of(view, struct future, view);
	struct thread_future *thread = thread_at(future, now);

	for (const struct step *step = steps; step < steps + count; step++)
		take_edge(future, thread, step->block, step->next);
}

static void take_path_refs(struct view *view, struct moment *now, struct path_ref_run *run)
{
	struct future *future = container_of(view, struct future, view);
	struct thread_future *thread = thread_at(future, now);

	for (const struct call_edge *edge = run->edges + run->first_edge;
	     edge < run->edges + run->end_edge; edge++)
		if (thread->is_listing || edge->kind == CALL_EDGE_OTHER)
			take_edge(future, thread, edge->from, edge->to);
	time_cursor_seek(run->cursor, now, now->position + run_instructions(run));
}

static void take_gap(struct view *view, const struct moment *now, const struct gap *gap)
{
	thread_at(container_of(view, struct future, view), now)->is_listing = false;
}

static struct future *look_ahead(const struct stacks *stacks)
{
	struct future *future = xcalloc(1, sizeof(*future));

	future->view = (struct view){
		.steps = take_steps,
		.path_refs = take_path_refs,
		.gap = take_gap,
		.steps_run_ahead = true,
		.needs_edges = true,
	};
	future->timeline = (struct timeline){
		.trace = stacks->timeline->trace,
		.selection = stacks->timeline->selection,
		.nr_threads = stacks->timeline->nr_threads,
		.view = &future->view,
		.quiet = true,
	};
	functions_init(&future->functions, &future->timeline.flow.graph,
		       &future->timeline.selection);
	future->nr_threads = stacks->nr_threads;
	future->threads = xcalloc(future->nr_threads, sizeof(*future->threads));
	timeline_run(&future->timeline);
	functions_free(&future->functions);
	timeline_free(&future->timeline);
	return future;
}

struct returns future_returns(struct stacks *stacks, const struct call_stack *stack, u32 from,
			      u32 to)
{
	const struct thread_future *thread;
	u64 number = stack->thread->nr_jumps;
	const struct jump *jump;
	struct returns returns;
	size_t before;

	if (!switches_stacks(&stacks->functions, from))
		return (struct returns){};
	stacks->future = stacks->future ?: look_ahead(stacks);
	thread = &stacks->future->threads[stack->thread->own.index];
	before = vec_partition_point(&thread->jumps, item, item->number <= number);
	jump = before ? &thread->jumps.items[before - 1] : NULL;
	if (!jump || jump->number != number || jump->target != return_to_block(stacks, to))
		return (struct returns){};
	returns = returns_from(&thread->returns, jump->first);
	if (before < thread->jumps.count)
		returns.count = jump[1].first - jump->first;
	return returns;
}

void future_free(struct future *future)
{
	if (!future)
		return;
	for (size_t i = 0; i < future->nr_threads; i++) {
		vec_free(&future->threads[i].jumps);
		vec_free(&future->threads[i].returns.places);
		vec_free(&future->threads[i].calls);
	}
	free(future->threads);
	free(future);
}

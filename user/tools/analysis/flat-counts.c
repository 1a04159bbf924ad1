// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The decoding threads tally the cached paths of each chunk, and each path is expanded into its
 * blocks once, at the end. take_steps() defines the result.
 */
#include "lib/stack/quick-clock.h"
#include "tools/analysis/flat-counts.h"

struct flat_thread {
	bool has_begun;
	u64 last_time;
	u64 time; /* up to which its time has been booked */
	/* What it ran last. */
	u32 block;
	const struct path_summary *path;
};

struct indexed_tally {
	size_t index;
	struct run_tally tally;
};

struct tally_list {
	VEC(struct indexed_tally) all;
};

/* Tallies of which few are in use, and a list of those. */
struct sparse_tallies {
	VEC(struct run_tally) all;
	VEC(u32) used;
};

struct hop {
	u32 block;
	u32 instructions; /* from the start of the path to its own end; 0 after the last */
};

/* The state of one decoding thread. */
struct tallier {
	struct sparse_tallies paths;
	/* Where the time curve bends within a path, its blocks get their times one by one. */
	struct sparse_tallies blocks;
	VEC(u32) first_hops; /* by path: 1 + an index */
	VEC(struct hop) hops;
};

/* The partial result of a chunk. */
struct chunk_tallies {
	struct tally_list paths;
	struct tally_list blocks;
};

static struct flat_counts *from_view(struct view *view)
{
	return container_of(view, struct flat_counts, view);
}

static size_t path_index(const struct path_ref *ref)
{
	return ref->summary / SUMMARY_ALIGNMENT;
}

static const struct hop *hops_of(struct tallier *tallier, const struct path_ref_run *run,
				 const struct path_ref *ref)
{
	u32 *first = vec_slot(&tallier->first_hops, path_index(ref)), instructions = 0;
	const struct flow *flow = run->summaries->flow;
	struct path_steps path;

	if (likely(*first))
		return tallier->hops.items + *first - 1;
	*first = tallier->hops.count + 1;
	summary_expand(flow, summary_of(run->summaries, ref), &path);
	for (const struct step *step = path.steps; step < path.steps + path.count; step++) {
		instructions += flow->graph.blocks[step->block].nr_instructions;
		*vec_push(&tallier->hops) = (struct hop){ step->block, instructions };
	}
	*vec_push(&tallier->hops) = (struct hop){};
	return tallier->hops.items + *first - 1;
}

/* The time within one run. */
struct run_clock {
	struct quick_clock line;
	u32 origin; /* see start_clock() */
	u64 time;   /* at the start of the next path */
	struct moment *now;
};

static __attribute__((noinline)) void time_blocks(struct tallier *tallier, struct run_clock *clock,
						  const struct path_ref_run *run,
						  const struct path_ref *ref)
{
	for (const struct hop *hop = hops_of(tallier, run, ref); hop->instructions; hop++) {
		u64 time = clock_at(&clock->line, &clock->origin, ref->before + hop->instructions,
				    0, clock->now, run->cursor)[1];
		struct run_tally *tally = vec_slot(&tallier->blocks.all, hop->block);

		if (time <= clock->time)
			continue;
		if (!tally->time)
			*vec_push(&tallier->blocks.used) = hop->block;
		tally->time += time - clock->time;
		clock->time = time;
	}
}

/* Tallies the paths from @ref on. Returns the first whose time is not on the clock's line, or @end. */
static const struct path_ref *tally_line(struct sparse_tallies *paths, struct run_clock *kept,
					 const struct path_ref *ref, const struct path_ref *end)
{
	/* In a copy, the members stay in registers across the stores to the tallies. */
	struct run_clock clock = *kept;
	struct run_tally *tallies = paths->all.items;
	u32 *used = paths->used.items + paths->used.count;

	for (; ref < end; ref++) {
		struct run_tally *tally = &tallies[path_index(ref)];
		u64 along = (u32)ref[1].before - clock.origin;
		u64 time = clock.line.start[1] + (clock.line.rate * along >> RATE_SHIFT);

		__builtin_prefetch(&tallies[path_index(ref + PREFETCH_REFS)]);
		if (unlikely(!tally->runs++))
			*used++ = path_index(ref);
		if (unlikely(along > clock.line.length || time < clock.time))
			break;
		tally->time += time - clock.time;
		clock.time = time;
	}
	paths->used.count = used - paths->used.items;
	kept->time = clock.time;
	return ref;
}

static void tally_run(struct view *view, void *scratch, void *partial, struct moment *now,
		      const struct path_ref_run *run)
{
	struct run_clock clock = { .time = now->time, .now = now };
	const struct path_ref *ref = run->first;
	struct tallier *tallier = scratch;
	struct sparse_tallies *paths = &tallier->paths;

	vec_slot(&paths->all, run->summaries->used / SUMMARY_ALIGNMENT);
	vec_reserve(&paths->used, paths->used.count + (run->end - run->first));
	clock.line = start_clock(run, now, 0, 0, &clock.origin);
	while ((ref = tally_line(paths, &clock, ref, run->end)) < run->end)
		time_blocks(tallier, &clock, run, ref++);
}

static void move_tallies(struct tally_list *list, struct sparse_tallies *tallies)
{
	list->all.count = 0;
	vec_for_each(index, &tallies->used) {
		*vec_push(&list->all) =
			(struct indexed_tally){ *index, tallies->all.items[*index] };
		tallies->all.items[*index] = (struct run_tally){};
	}
	tallies->used.count = 0;
}

static void end_chunk(void *scratch, void *partial)
{
	struct chunk_tallies *chunk = partial;
	struct tallier *tallier = scratch;

	move_tallies(&chunk->paths, &tallier->paths);
	move_tallies(&chunk->blocks, &tallier->blocks);
}

static void free_tallier(void *scratch)
{
	struct tallier *tallier = scratch;

	vec_free(&tallier->paths.all);
	vec_free(&tallier->paths.used);
	vec_free(&tallier->blocks.all);
	vec_free(&tallier->blocks.used);
	vec_free(&tallier->first_hops);
	vec_free(&tallier->hops);
}

static void free_chunk(void *partial)
{
	struct chunk_tallies *chunk = partial;

	vec_free(&chunk->paths.all);
	vec_free(&chunk->blocks.all);
}

static struct flat_thread *thread_at(struct flat_counts *counts, const struct moment *now)
{
	struct flat_thread *thread =
		vec_slot(&counts->threads, thread_index(counts->timeline->trace, now));

	thread->last_time = max(thread->last_time, now->time);
	return thread;
}

/*
 * Charges the time up to @until, in which the thread has not run, to its last block, such as a system
 * call. After a call or a return it goes to the block @next, if there is one, which is where a page
 * fault would have come.
 */
static void charge_wait(struct flat_counts *counts, struct flat_thread *thread, u64 until, u32 next)
{
	const struct flow *flow = &counts->timeline->flow;
	enum branch_kind kind;

	if (until <= thread->time)
		return;
	if (thread->path) {
		struct path_steps path;

		summary_expand(flow, thread->path, &path);
		thread->block = path.steps[path.count - 1].block;
	}
	kind = flow->graph.blocks[thread->block].kind;
	if (next && is_call_edge(kind) && kind != BRANCH_FAR_CALL)
		vec_slot(&counts->all, next)->time += until - thread->time;
	else
		vec_slot(&counts->all, thread->block)->waited += until - thread->time;
	thread->time = until;
}

/* The thread goes on @now, with the block @next. */
static struct flat_thread *catch_up(struct flat_counts *counts, const struct moment *now, u32 next)
{
	struct flat_thread *thread = thread_at(counts, now);

	if (!thread->has_begun)
		*thread = (struct flat_thread){ true, now->time, .time = now->time };
	charge_wait(counts, thread, now->time, next);
	return thread;
}

static void take_steps(struct view *view, const struct moment *now, const struct step *steps,
		       size_t count)
{
	struct flat_counts *counts = from_view(view);
	struct flat_thread *thread = catch_up(counts, now, steps->block);
	u64 instructions = 0, time = now->time;

	for (const struct step *step = steps; step < steps + count; step++) {
		struct block_count *block = vec_slot(&counts->all, step->block);
		u64 earlier = time;

		instructions += counts->timeline->flow.graph.blocks[step->block].nr_instructions;
		time = max(time, moment_time_after(now, instructions));
		block->runs++;
		block->time += time - earlier;
	}
	thread->time = max(thread->time, time);
	thread->block = steps[count - 1].block;
	thread->path = NULL;
}

static void add_chunk(struct flat_counts *counts, const struct chunk_tallies *chunk)
{
	vec_for_each(path, &chunk->paths.all) {
		struct run_tally *sum = vec_slot(&counts->by_path, path->index);

		sum->runs += path->tally.runs;
		sum->time += path->tally.time;
	}
	vec_for_each(block, &chunk->blocks.all)
		vec_slot(&counts->all, block->index)->time += block->tally.time;
}

static void take_path_refs(struct view *view, struct moment *now, struct path_ref_run *run)
{
	struct flat_counts *counts = from_view(view);
	struct flat_thread *thread = catch_up(counts, now, run->first->block);

	counts->summaries = run->summaries;
	if (!run->index)
		add_chunk(counts, run->partial);
	time_cursor_seek(run->cursor, now, now->position + run_instructions(run));
	thread->time = max(thread->time, now->time);
	thread->path = summary_of(run->summaries, run->end - 1);
}

static void take_event(struct view *view, const struct moment *now, const struct flow_event *event)
{
	thread_at(from_view(view), now);
}

/* The blocks of a path share its time by their instructions. */
static void expand_path(struct flat_counts *counts, size_t index)
{
	const struct path_ref ref = { .summary = index * SUMMARY_ALIGNMENT };
	const struct path_summary *summary = summary_of(counts->summaries, &ref);
	const struct flow *flow = &counts->timeline->flow;
	struct run_tally tally = counts->by_path.items[index];
	u64 instructions = 0, time = 0;
	struct path_steps path;

	summary_expand(flow, summary, &path);
	for (const struct step *step = path.steps; step < path.steps + path.count; step++) {
		struct block_count *count = vec_slot(&counts->all, step->block);
		u64 earlier = time;

		instructions += flow->graph.blocks[step->block].nr_instructions;
		time = mul_div(tally.time, instructions, (u32)summary->totals);
		count->runs += tally.runs;
		count->time += time - earlier;
	}
}

static void settle_block(struct flat_counts *counts, struct block_count *count)
{
	u32 block = count - counts->all.items;
	u64 instructions = count->runs * counts->timeline->flow.graph.blocks[block].nr_instructions;
	struct function *function = function_around(&counts->functions, block);

	count->block = block;
	count->function = function;
	cost_add(&counts->whole, (struct cost){ instructions, count->time + count->waited });
	if (function)
		function->self.instructions += instructions;
	else
		counts->outside_functions += instructions;
}

static void end(struct view *view)
{
	struct flat_counts *counts = from_view(view);

	vec_for_each(thread, &counts->threads)
		if (thread->has_begun)
			charge_wait(counts, thread, thread->last_time, NOWHERE);
	for (size_t i = 0; i < counts->by_path.count; i++)
		if (counts->by_path.items[i].runs)
			expand_path(counts, i);
	vec_for_each(count, &counts->all)
		if (count->runs)
			settle_block(counts, count);
	vec_keep_if(&counts->all, block, block->runs);
}

static void begin(struct view *view, const struct timeline *timeline)
{
	struct flat_counts *counts = from_view(view);

	counts->timeline = timeline;
	functions_init(&counts->functions, &timeline->flow.graph, &timeline->selection);
}

bool flat_counts_suit(const struct trace *trace, const struct selection *selection)
{
	return !selects_some_calls(selection) && !selects_some_threads(selection) &&
	       !image_has_go(&trace->image);
}

struct view *flat_counts_init(struct flat_counts *counts)
{
	static const struct chunk_view by_chunk = {
		.scratch_size = sizeof(struct tallier),
		.partial_size = sizeof(struct chunk_tallies),
		.path_refs = tally_run,
		.end = end_chunk,
		.free_scratch = free_tallier,
		.free_partial = free_chunk,
	};

	counts->view = (struct view){
		.begin = begin,
		.steps = take_steps,
		.path_refs = take_path_refs,
		.by_chunk = &by_chunk,
		.event = take_event,
		.end = end,
		.steps_run_ahead = true,
		.ignores_calls = true,
	};
	return &counts->view;
}

void flat_counts_free(struct flat_counts *counts)
{
	vec_free(&counts->all);
	vec_free(&counts->by_path);
	vec_free(&counts->threads);
	functions_free(&counts->functions);
}

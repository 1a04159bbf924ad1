// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The fast path of run.c. It adds the stretches that the decoding threads have hashed to a digest,
 * and takes the cached paths between them one by one.
 */
#include "lib/stack/deferred.h"
#include "lib/stack/fast-path.h"
#include "lib/stack/quick-stack.h"
#include "tools/diff/identities.h"
#include "tools/diff/stretches.h"

/* A longer stretch in which a window ends is cut in two. */
#define MAX_SLOW_STRETCH 64

/* The loop's state for one run of path references. It skips times, which only windows need. */
struct path_walk {
	struct run *run;
	struct call_stack *stack;
	struct thread_log *thread_log;
	struct moment *now;
	const struct path_ref_run *refs;
	struct quick_stack quick;
	struct function_facts *facts; /* of the function that runs */
	bool is_heard;		      /* the thread is not in an ignored frame */
	u64 compared;		      /* a mask: all ones if the function is compared */
	u64 hash;
	u64 nr_moves;
	u64 nr_entries;	  /* function entries since the digest was last updated */
	u64 limit;	  /* whole paths may be taken until nr_moves reaches this */
	u64 instructions; /* of the thread */
};

/* Copies the thread's state into @walk. release_thread() writes it back. */
static void hold_thread(struct path_walk *walk)
{
	const struct thread_log *thread_log = walk->thread_log;
	struct call_stack *stack = walk->stack;
	bool needs_steps = is_in_window(thread_log);

	walk->quick = hold(stack);
	walk->quick.books = false;
	walk->quick.is_filtered = true;
	walk->is_heard = stack_depth(stack) && !thread_log->ignored_depth;
	walk->compared = -(u64)is_compared(walk->run, stack);
	walk->facts = facts_of(walk->run, stack, counted_function(stack));
	walk->hash = thread_log->digest.hash;
	walk->nr_moves = thread_log->digest.nr_moves;
	walk->nr_entries = 0;
	walk->instructions = stack->counters.instructions;
	needs_steps |= walk->compared && thread_log->system_call;
	walk->limit = needs_steps ? 0 : window_end(thread_log->digest.window_start);
}

static void release_thread(struct path_walk *walk, u64 instructions)
{
	struct digest *digest = &walk->thread_log->digest;
	struct call_stack *stack = walk->stack;

	time_cursor_seek(walk->refs->cursor, walk->now,
			 walk->now->position + instructions - stack->counters.instructions);
	stack->now.time = max(stack->counters.time, walk->now->time);
	let_go(stack, &walk->quick, (cost_pair){ instructions, stack->now.time });
	digest->hash = walk->hash;
	digest->nr_branches += walk->nr_moves - digest->nr_moves - walk->nr_entries;
	digest->nr_moves = walk->nr_moves;
}

/* From now on, the decoding threads take calls of the function at @block, if it is an ordinary one. */
static void publish_entry(struct run *run, const struct call_stack *stack, u32 block)
{
	const struct function *function = run->stacks.targets[block].entry;
	u8 treatment;

	if (!function || function->wanted || run->blocks[block].entry)
		return;
	treatment = facts_of(run, stack, function)->treatment;
	if (treatment < TREAT_IGNORED)
		run->blocks[block].entry = treatment;
}

static void take_any_edge(struct path_walk *walk, const struct call_edge *edge, u32 to)
{
	take_long_way(&walk->run->stacks, walk->stack, edge, to);
	publish_entry(walk->run, walk->stack, to);
}

/* The slow path: takes a path block by block, skipping its first @done instructions. */
static __attribute__((noinline)) void take_slowly(struct path_walk *walk,
						  const struct path_ref *ref, u32 done)
{
	const struct path_ref_run *refs = walk->refs;
	const struct path_summary *summary = summary_of(refs->summaries, ref);
	struct stacks *stacks = &walk->run->stacks;
	struct call_stack *stack = walk->stack;
	u32 instructions = 0, edge = 0;
	struct path_steps path;
	struct step *steps = path.steps;
	size_t count;

	summary_expand(&stacks->timeline->flow, summary, &path);
	count = path.count;
	steps[count - 1].next = ref[1].block;
	for (struct step *step = steps; step < steps + count; step++) {
		u32 length = stacks->blocks[step->block].nr_instructions;
		bool is_edge;

		instructions += length;
		is_edge = edge < summary->nr_edges &&
			  summary->edges[edge].instructions == instructions;
		edge += is_edge;
		if (instructions <= done)
			continue;
		time_cursor_seek(refs->cursor, walk->now, walk->now->position + length);
		stack->counters.instructions += length;
		stack->now.time = stack->counters.time = max(stack->counters.time, walk->now->time);
		/* Every branch in a cached path has a target; note_step() only tests for 0. */
		step->target = 1;
		walk->thread_log->ran_compared = is_compared(walk->run, stack);
		if (walk->thread_log->ran_compared)
			note_step(walk->run, stack, *step, stack->now.time);
		if (is_edge)
			take_any_edge(walk, &summary->edges[edge - 1], step->next);
	}
	hold_thread(walk);
}

static __always_inline void add_part(struct path_walk *walk, const struct path_part *part,
				     u32 instructions)
{
	u64 nr_moves = part->nr_moves & walk->compared;

	walk->hash = hash_extend(walk->hash, walk->run->paths.factors[nr_moves],
				 part->hash & walk->compared);
	walk->nr_moves += nr_moves;
	walk->facts->tally.instructions += instructions & walk->compared;
}

/* Whether the fast loop can enter and leave the function at @block by itself. */
static __always_inline bool is_ordinary(const struct path_walk *walk, u32 block)
{
	const struct run *run = walk->run;

	return run->blocks[block].entry &&
	       (!walk->is_heard ||
		run->functions.items[run->stacks.targets[block].entry->id].account ==
			walk->thread_log->account);
}

static __always_inline void run_in(struct path_walk *walk, const struct function *function)
{
	walk->facts = &walk->run->functions.items[function->id];
	walk->compared = walk->facts->treatment & TREAT_COMPARED ? U64_MAX : 0;
}

/* Returns false if the edge needs take_long_way(). */
static __always_inline bool take_path_edge(struct path_walk *walk, const struct call_edge *edge,
					   u32 to)
{
	const struct target *targets = walk->run->stacks.targets;
	bool enters =
		edge->kind == CALL_EDGE_CALL || (edge->kind != CALL_EDGE_RETURN &&
						 effect_of_jump(edge, targets, to) == JUMP_ENTERS);
	cost_pair now = { walk->instructions + edge->instructions, walk->stack->counters.time };
	u64 caller_is_watched = walk->compared;

	if (unlikely(enters && !is_ordinary(walk, to)))
		return false;
	if (unlikely(!take_edge(&walk->quick, walk->stack, edge, targets, to, now)))
		return false;
	if (!walk->is_heard)
		return true;
	if (enters || edge->kind == CALL_EDGE_RETURN)
		run_in(walk, walk->quick.top->function);
	if (!enters)
		return true;
	walk->facts->tally.calls += (walk->compared | caller_is_watched) & 1;
	if (walk->compared) {
		walk->hash = hash_add(walk->hash, walk->facts->identity);
		walk->nr_moves++;
		walk->nr_entries++;
	}
	return true;
}

/* Takes an unusual edge, and then the rest of the path slowly, since a window may have begun. */
static __attribute__((noinline, cold)) void
take_rest(struct path_walk *walk, const struct path_ref *ref, const struct call_edge *edge, u32 to)
{
	release_thread(walk, walk->instructions + edge->instructions);
	walk->thread_log->ran_compared = walk->compared;
	take_any_edge(walk, edge, to);
	if (edge->instructions < instructions_between(ref, ref + 1))
		take_slowly(walk, ref, edge->instructions);
	else
		hold_thread(walk);
}

static __always_inline void take_path(struct path_walk *walk, const struct path_summary *summary,
				      const struct path_ref *ref)
{
	const struct path_hash *whole = path_extra(summary, struct path_hash);
	const struct path_part *part = edge_extras(summary, struct path_part);
	u32 done = 0;

	for (const struct call_edge *edge = summary->edges, *end = edge + summary->nr_edges;
	     edge < end; edge++, part++) {
		u32 to = edge->to ?: ref[1].block;

		add_part(walk, part, edge->instructions - done);
		done = edge->instructions;
		if (edge + 1 == end && whole->ends_indirectly && walk->compared) {
			walk->hash = hash_add(walk->hash,
					      branch_identity(walk->run,
							      &walk->run->stacks.functions.names,
							      edge->from, MOVE_INDIRECT, to));
			walk->nr_moves++;
		}
		if (unlikely(!take_path_edge(walk, edge, to))) {
			take_rest(walk, ref, edge, to);
			return;
		}
	}
	add_part(walk, &whole->last_part, instructions_between(ref, ref + 1) - done);
	walk->instructions += instructions_between(ref, ref + 1);
}

static void take_paths(struct path_walk *walk, u32 first, u32 after)
{
	const struct path_summaries *summaries = walk->refs->summaries;
	const struct path_ref *ref = walk->refs->first + first, *end = walk->refs->first + after;

	for (; ref < end; ref++) {
		const struct path_summary *summary = summary_of(summaries, ref);
		const struct path_hash *whole = path_extra(summary, struct path_hash);
		u32 most_moves = PATH_BITS + 2 * summary->nr_edges;

		prefetch_summary(summaries, ref, sizeof(*whole));
		if (likely(walk->nr_moves + most_moves < walk->limit && !whole->has_system_call)) {
			take_path(walk, summary, ref);
			continue;
		}
		release_thread(walk, walk->instructions);
		take_slowly(walk, ref, 0);
	}
}

/* Before --from, it matters only that a thread has moves at all. */
static bool is_discarded(const struct path_walk *walk)
{
	const struct thread_log *thread_log = walk->thread_log;

	return thread_log->has_moves && !is_thread_compared(walk->run, thread_log);
}

static void add_stretch(struct path_walk *walk, const struct stretches *stretches,
			const struct hashed_stretch *stretch)
{
	const struct path_ref *refs = walk->refs->first;
	struct path_hashes *paths = &walk->run->paths;
	u64 *counts = paths->counts;

	walk->hash = hash_extend(walk->hash, stretch->factor, stretch->hash);
	walk->nr_moves += moves_in(stretch->counts);
	walk->nr_entries += moves_in(stretch->counts) - (stretch->counts >> BRANCHES_SHIFT);
	if (!counts)
		return;
	for (const struct path_ref *ref = refs + stretch->first, *end = refs + stretch->end;
	     ref < end; ref++)
		counts[ref->summary / SUMMARY_ALIGNMENT]++;
	for (u32 i = stretch->first_callee; i < stretch->end_callee; i++)
		++*vec_slot(&paths->indirect_calls, stretches->callees.items[i]);
}

/* Whether the thread is as the decoding thread has supposed. */
static bool fits_stretch(const struct path_walk *walk, const struct hashed_stretch *stretch)
{
	const struct frame *top = walk->quick.top;

	if (top->kind == FRAME_THUNK ||
	    top - walk->stack->frames.items >= (long)(MAX_STACK_DEPTH - MAX_STRETCH_DEPTH))
		return false;
	return !walk->is_heard || is_discarded(walk) ||
	       (walk->thread_log->account == COMMON_ACCOUNT && walk->limit &&
		top->function == function_at(&walk->run->stacks.functions,
					     walk->refs->first[stretch->first].block));
}

/* Ends the top frame's call, if the loop has pushed all of that. */
static bool end_call(struct path_walk *walk)
{
	struct quick_stack quick = walk->quick;

	if (!take_return(&quick, quick.top->returns_to, (cost_pair){}))
		return false;
	walk->quick = quick;
	if (walk->is_heard)
		run_in(walk, quick.top->function);
	return true;
}

static void take_halves(struct path_walk *walk, u32 first, u32 end);

static void take_stretch(struct path_walk *walk, const struct stretches *stretches,
			 const struct hashed_stretch *stretch)
{
	const struct path_ref *refs = walk->refs->first;
	bool counts = walk->is_heard && !is_discarded(walk);
	bool ends_window = counts && walk->nr_moves + moves_in(stretch->counts) >= walk->limit;
	bool fits = fits_stretch(walk, stretch);

	if (fits && ends_window && stretch->end - stretch->first > MAX_SLOW_STRETCH) {
		take_halves(walk, stretch->first, stretch->end);
	} else if (!fits || ends_window || (stretch->returns && !end_call(walk))) {
		take_paths(walk, stretch->first, stretch->end);
	} else {
		if (counts)
			add_stretch(walk, stretches, stretch);
		walk->instructions +=
			instructions_between(refs + stretch->first, refs + stretch->end);
	}
}

/* Takes the paths from @first to @end, among which are the stretches from @index on. */
static void take_stretches(struct path_walk *walk, const struct stretches *stretches, size_t index,
			   size_t end_index, u32 first, u32 end)
{
	for (; index < end_index; index++) {
		const struct hashed_stretch *stretch = &stretches->list.items[index];

		take_paths(walk, first, stretch->first);
		take_stretch(walk, stretches, stretch);
		first = stretch->end;
	}
	take_paths(walk, first, end);
}

static void take_halves(struct path_walk *walk, u32 first, u32 end)
{
	struct path_hashes *paths = &walk->run->paths;
	__cleanup(stretches_free) struct stretches stretches = {};
	u32 middle = (first + end) / 2;

	paths->scratch = paths->scratch ?: xcalloc(1, stretches_by_chunk.scratch_size);
	stretches_find(&stretches, walk->run, paths->scratch, walk->refs, first, middle);
	stretches_find(&stretches, walk->run, paths->scratch, walk->refs, middle, end);
	take_stretches(walk, &stretches, 0, stretches.list.count, first, end);
}

static void take_run(struct path_walk *walk, const struct stretches *stretches)
{
	const u32 *firsts = stretches->first_of_run.items + walk->refs->index;

	take_stretches(walk, stretches, firsts[0], firsts[1], 0,
		       walk->refs->end - walk->refs->first);
}

static void take_path_refs(struct stacks *stacks, struct moment *now, struct path_ref_run *refs)
{
	struct run *run = container_of(stacks, struct run, stacks);
	struct path_walk walk = { run, stack_at(&run->stacks, now), .now = now, .refs = refs };

	/* A second pass has no use for tallies. */
	if (!run->paths.counts && !run->timeline.quiet)
		path_hashes_begin_counts(&run->paths, refs->summaries);
	stack_arrive(&run->stacks, walk.stack, refs->first->block);
	walk.thread_log = thread_log_of(run, walk.stack);
	hold_thread(&walk);
	if (refs->partial)
		take_run(&walk, refs->partial);
	else
		take_paths(&walk, 0, refs->end - refs->first);
	release_thread(&walk, walk.instructions);
	walk.stack->now.time = now->time;
	walk.stack->now.ticks = now->ticks;
}

void run_take_paths(struct run *run)
{
	path_hashes_init(&run->paths);
	run->stacks.view.path_extras = &run->paths.extras;
	run->stacks.view.by_chunk = &stretches_by_chunk;
	run->stacks.view.path_refs = deferred_path_refs;
	run->stacks.ops.path_refs = take_path_refs;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The fast path of run.c: adds the moves of whole cached paths to a digest. */
#include "lib/stack/fast-path.h"
#include "lib/stack/quick-stack.h"
#include "tools/diff/identities.h"
#include "tools/diff/run.h"

/*
 * The hashed conditional branches of one part of a cached path. Each call edge stores the part that
 * leads up to it, and the path's summary stores the part after the last edge.
 */
struct path_part {
	u64 hash;
	u8 nr_moves;
	bool ends_indirectly;
	/*
	 * Only in the summary's part: 1 + the most moves that the path can make, or 0 if it has not
	 * been examined. A path with a system call gets a value that forces the slow path.
	 */
	u16 reach;
};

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
	u64 factors[PATH_BITS + 1];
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
	walk->limit = needs_steps ? 0 : (walk->nr_moves / WINDOW_SIZE + 1) * WINDOW_SIZE;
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

static void learn(struct run *run, const struct path_summary *summary, const struct step *steps,
		  size_t count)
{
	struct path_part *last = path_extra(summary, struct path_part);
	u32 instructions = 0, edge = 0, reach = 1 + 2 * summary->nr_edges;
	struct path_part part = {};

	for (const struct step *step = steps; step < steps + count; step++) {
		const struct block *block = &run->stacks.blocks[step->block];

		instructions += block->nr_instructions;
		if (block->kind == BRANCH_FAR_CALL)
			reach = WINDOW_SIZE + 1;
		if (block->kind == BRANCH_CONDITIONAL) {
			part.hash = hash_add(
				part.hash, branch_identity(run, step->block, step->taken, NOWHERE));
			part.nr_moves++;
			reach++;
		}
		if (edge < summary->nr_edges && summary->edges[edge].instructions == instructions) {
			part.ends_indirectly =
				block->kind != BRANCH_CONDITIONAL && is_decision(block->kind);
			edge_extras(summary, struct path_part)[edge++] = part;
			part = (struct path_part){};
		}
	}
	*last = part;
	last->reach = reach;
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
	if (!path_extra(summary, struct path_part)->reach)
		learn(walk->run, summary, steps, count);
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
		if (is_compared(walk->run, stack))
			note_step(walk->run, stack, *step, stack->now.time);
		if (is_edge)
			take_long_way(stacks, stack, &summary->edges[edge - 1], step->next);
	}
	hold_thread(walk);
}

static __always_inline void add_part(struct path_walk *walk, const struct path_part *part,
				     u32 instructions)
{
	u64 nr_moves = part->nr_moves & walk->compared;

	walk->hash = hash_extend(walk->hash, walk->factors[nr_moves], part->hash & walk->compared);
	walk->nr_moves += nr_moves;
	walk->facts->tally.instructions += instructions & walk->compared;
}

/* Whether the fast loop can enter or leave @function by itself. */
static __always_inline bool is_ordinary(const struct path_walk *walk,
					const struct function *function)
{
	const struct function_facts *facts;

	if (!function || function->id >= walk->run->functions.count)
		return false;
	facts = &walk->run->functions.items[function->id];
	return facts->account == walk->thread_log->account && facts->treatment < TREAT_IGNORED;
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

	if (unlikely(enters && walk->is_heard && !is_ordinary(walk, targets[to].entry)))
		return false;
	if (unlikely(!take_edge(&walk->quick, walk->stack, edge, targets, to, now)))
		return false;
	if (!walk->is_heard)
		return true;
	if (unlikely(enters && edge->kind != CALL_EDGE_CALL)) {
		run_in(walk, walk->quick.top[-1].function);
		caller_is_watched = walk->compared;
	}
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
	take_long_way(&walk->run->stacks, walk->stack, edge, to);
	if (edge->instructions < instructions_between(ref, ref + 1))
		take_slowly(walk, ref, edge->instructions);
	else
		hold_thread(walk);
}

static __always_inline void take_path(struct path_walk *walk, const struct path_summary *summary,
				      const struct path_ref *ref)
{
	const struct path_part *part = edge_extras(summary, struct path_part);
	u32 done = 0;

	for (const struct call_edge *edge = summary->edges, *end = edge + summary->nr_edges;
	     edge < end; edge++, part++) {
		u32 to = edge->to ?: ref[1].block;

		add_part(walk, part, edge->instructions - done);
		done = edge->instructions;
		if (part->ends_indirectly && walk->compared) {
			walk->hash = hash_add(walk->hash, branch_identity(walk->run, edge->from,
									  MOVE_INDIRECT, to));
			walk->nr_moves++;
		}
		if (unlikely(!take_path_edge(walk, edge, to))) {
			take_rest(walk, ref, edge, to);
			return;
		}
	}
	add_part(walk, path_extra(summary, struct path_part),
		 instructions_between(ref, ref + 1) - done);
	walk->instructions += instructions_between(ref, ref + 1);
}

static void take_path_refs(struct view *view, struct moment *now, struct path_ref_run *refs)
{
	struct run *run = container_of(view, struct run, stacks.view);
	const struct path_summaries summaries = *refs->summaries;
	struct path_walk walk = { run, stack_at(&run->stacks, now), .now = now, .refs = refs,
				  .factors = { 1 } };

	for (int i = 1; i <= PATH_BITS; i++)
		walk.factors[i] = hash_extend(walk.factors[i - 1], DIGEST_BASE, 0) % DIGEST_PRIME;
	stack_arrive(&run->stacks, walk.stack, refs->first->block);
	walk.thread_log = thread_log_of(run, walk.stack);
	hold_thread(&walk);
	for (const struct path_ref *ref = refs->first, *end = refs->end; ref < end; ref++) {
		const struct path_summary *summary = summary_of(&summaries, ref);
		u32 reach = path_extra(summary, struct path_part)->reach;

		prefetch_summary(&summaries, ref, end, sizeof(struct path_part));
		if (likely(reach && walk.nr_moves + reach <= walk.limit)) {
			take_path(&walk, summary, ref);
			continue;
		}
		release_thread(&walk, walk.instructions);
		take_slowly(&walk, ref, 0);
	}
	release_thread(&walk, walk.instructions);
	walk.stack->now.time = now->time;
	walk.stack->now.ticks = now->ticks;
}

void run_take_paths(struct run *run)
{
	run->path_extras =
		(struct path_extras){ sizeof(struct path_part), sizeof(struct path_part), NULL };
	run->stacks.view.path_extras = &run->path_extras;
	run->stacks.view.path_refs = take_path_refs;
}

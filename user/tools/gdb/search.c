// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/inlined-stacks.h"
#include "tools/gdb/search.h"

/* This many instructions are searched block by block first, since most hits are close. */
#define NEAR BIT(17)
/* A backward search goes in ranges of instructions, whose length doubles between these limits. */
#define FIRST_STRETCH	BIT(21)
#define LONGEST_STRETCH BIT(27)

enum verdict {
	NOT_JUDGED,
	PASSES_BY,
	MAY_HIT,
};

/* Uses the fast path to find ranges that may have a hit, which are then searched block by block. */
struct searcher {
	struct survey survey;
	const struct scope *scope;
	struct breakpoint_search *search;
	bool is_backwards;
	VEC(u8) verdicts; /* by the place of a path's summary */
	struct thread_run within;
	struct thread_run found; /* empty if there is none */
};

static bool has_address_within(const struct addresses *addresses, u64 start, u64 size)
{
	vec_for_each(each, &addresses->list)
		if (*each - start < size)
			return true;
	return false;
}

bool has_address(const struct addresses *addresses, u64 address)
{
	return has_address_within(addresses, address, 1);
}

static bool block_may_hit(const struct searcher *searcher, const struct block *block)
{
	const struct image *image = &searcher->scope->index.trace->image;
	const struct region *region = block->region ? image_region(image, block->region) : NULL;
	u64 start = region ? region->address : 0;

	return region &&
	       (region->overlay ||
		image_locate(image, searcher->search->space, block->region, &start)) &&
	       has_address_within(searcher->search->breakpoints, start + block->offset,
				  block->size);
}

/* Building the index has put every block that ever ran into the graph. */
static bool any_block_may_hit(const struct searcher *searcher)
{
	const struct graph *graph = &searcher->scope->iter->timeline.flow.graph;

	for (u32 i = 1; i < graph->nr_blocks; i++)
		if (block_may_hit(searcher, &graph->blocks[i]))
			return true;
	return searcher->scope->program->changes_space;
}

static enum verdict judge_path(const struct searcher *searcher, const struct path_summary *summary)
{
	const struct flow *flow = &searcher->scope->iter->timeline.flow;
	struct path_steps path;

	summary_expand(flow, summary, &path);
	for (size_t i = 0; i < path.count; i++)
		if (block_may_hit(searcher, &flow->graph.blocks[path.steps[i].block]))
			return MAY_HIT;
	return PASSES_BY;
}

static bool is_searched(const struct searcher *searcher, const struct traced_thread *thread)
{
	return thread && scope_has_thread(searcher->scope, thread) &&
	       (!searcher->search->thread || searcher->search->thread == thread);
}

static bool is_other_space(const struct searcher *searcher, const struct traced_thread *thread,
			   const struct space *space)
{
	return thread->program == searcher->scope->program && thread->program->changes_space &&
	       space != searcher->search->space;
}

/*
 * Clips @run to the search, and returns whether anything of it is left to check. Sets *@is_found if
 * it is in another address space, which counts as a hit.
 */
static bool consider(struct searcher *searcher, const struct moment *now, struct thread_run *run,
		     bool *is_found)
{
	const struct traced_thread *thread =
		index_thread(&searcher->scope->index, now->thread, now->stream);

	run->from = max(run->from, searcher->within.from);
	run->to = min(run->to, searcher->within.to);
	if (run->from >= run->to || searcher->survey.is_done || !is_searched(searcher, thread))
		return false;
	*is_found = is_other_space(searcher, thread, now->space);
	return true;
}

static void note_found(struct searcher *searcher, struct thread_run run)
{
	searcher->found = run;
	searcher->survey.is_done = !searcher->is_backwards;
}

static void take_steps(struct survey *survey, const struct call_stack *stack,
		       const struct step *steps, size_t count, u64 from, u64 to)
{
	struct searcher *searcher = container_of(survey, struct searcher, survey);
	const struct block *blocks = searcher->scope->iter->buffer.stacks.blocks;
	struct thread_run run = { from, to };
	bool is_found;

	if (!consider(searcher, &stack->now, &run, &is_found))
		return;
	for (size_t i = 0; i < count && !is_found; i++)
		is_found = has_address_within(searcher->search->breakpoints, steps[i].address,
					      blocks[steps[i].block].size);
	if (is_found)
		note_found(searcher, run);
}

static void take_path_refs(struct survey *survey, const struct call_stack *stack,
			   const struct path_ref_run *refs, u64 from, u64 to)
{
	struct searcher *searcher = container_of(survey, struct searcher, survey);
	struct thread_run run = { from, to };
	bool is_found;

	if (!consider(searcher, &stack->now, &run, &is_found))
		return;
	for (const struct path_ref *ref = refs->first; ref < refs->end && !is_found; ref++) {
		u8 *verdict =
			vec_slot(&searcher->verdicts, ref->summary / sizeof(struct path_summary));

		if (unlikely(*verdict == NOT_JUDGED))
			*verdict = judge_path(searcher, summary_of(refs->summaries, ref));
		is_found = *verdict == MAY_HIT;
	}
	if (is_found)
		note_found(searcher, run);
}

static void look_for_interrupt(struct survey *survey, u64 bytes)
{
	struct breakpoint_search *search = container_of(survey, struct searcher, survey)->search;

	if (search->connection && connection_is_interrupted(search->connection))
		survey->is_done = search->was_interrupted = true;
}

/* Searches the iterator's current block. */
static struct stop hit_in_block(const struct searcher *searcher, struct thread_run within)
{
	const struct scope *scope = searcher->scope;
	const struct spt_event *event = &scope->iter->event;
	const struct traced_thread *thread = scope_thread_of_block(scope);
	const struct addresses *breakpoints = searcher->search->breakpoints;
	u64 first = scope->iter->current->instructions;
	bool has_moved;

	if (!is_searched(searcher, thread))
		return (struct stop){};
	has_moved = !(event->flags & SPT_IN_KERNEL) &&
		    is_other_space(searcher, thread, iter_context(scope->iter)->space);
	if (!has_moved && !has_address_within(breakpoints, event->address, event->size))
		return (struct stop){};
	for (u32 i = 0; i < event->instructions; i++) {
		u32 index = searcher->is_backwards ? event->instructions - 1 - i : i;
		struct stop stop = stop_in_block(scope, index);

		if (first + index >= within.from && first + index < within.to &&
		    (has_moved || has_address(breakpoints, stop.address)))
			return stop;
	}
	return (struct stop){};
}

static struct stop look_closely(const struct searcher *searcher, struct thread_run within)
{
	struct iter *iter = searcher->scope->iter;
	struct stop stop = {};

	if (within.from >= within.to ||
	    !load_block(searcher->scope, searcher->is_backwards ? within.to - 1 : within.from) ||
	    (searcher->is_backwards && iter_prev(iter) <= 0))
		return stop;
	do
		stop = hit_in_block(searcher, within);
	while (!stop.thread &&
	       (searcher->is_backwards ?
			iter->current->instructions > within.from && iter_prev(iter) > 0 :
			iter_next(iter) > 0 && iter->current->instructions < within.to));
	return stop;
}

/* Returns the next range that may have a hit, or an empty one. Shrinks @left past it. */
static struct thread_run look_afar(struct searcher *searcher, struct thread_run *left, u64 length)
{
	searcher->within = *left;
	if (searcher->is_backwards)
		searcher->within.from = left->to - min(length, left->to - left->from);
	searcher->found = (struct thread_run){};
	searcher->survey.is_done = false;
	if (iter_survey(searcher->scope->iter, &searcher->survey, searcher->within.from,
			searcher->within.to) ||
	    searcher->search->was_interrupted) {
		left->to = left->from;
		return *left;
	}
	if (searcher->is_backwards)
		left->to = searcher->found.to ? searcher->found.from : searcher->within.from;
	else
		left->from = searcher->found.to ?: left->to;
	return searcher->found;
}

struct stop find_breakpoint(const struct scope *scope, struct breakpoint_search *search, u64 from,
			    u64 to)
{
	struct searcher searcher = {
		.survey = { take_steps, take_path_refs, .progress = look_for_interrupt },
		.scope = scope,
		.search = search,
		.is_backwards = search->is_backwards,
	};
	struct thread_run left = { position_from(from),
				   min(position_from(to), scope->index.instructions) };
	struct thread_run near = left;
	struct stop stop;

	if (!search->breakpoints->list.count || left.from >= left.to)
		return (struct stop){};
	if (search->is_backwards)
		left.to = near.from = left.to - min(NEAR, left.to - left.from);
	else
		left.from = near.to = left.from + min(NEAR, left.to - left.from);
	stop = look_closely(&searcher, near);
	if (stop.thread || left.from == left.to || !any_block_may_hit(&searcher))
		return stop;
	for (u64 length = FIRST_STRETCH; !stop.thread && left.from < left.to;
	     length = min(2 * length, LONGEST_STRETCH))
		stop = look_closely(&searcher, look_afar(&searcher, &left, length));
	vec_free(&searcher.verdicts);
	return stop;
}

/*
 * The first pass counts calls as "spt explain" does, and notes the thread and instruction count of
 * the wanted one. The second converts those to a position of the iterator.
 */
struct call_finder {
	struct stacks stacks;
	struct survey survey;
	u64 wanted;
	u64 count;
	struct moment now;
	u32 goroutine;
	u64 instructions; /* that the thread or goroutine had run before the call */
	u64 position;
};

static void count_call(struct stacks *stacks, struct call_stack *stack)
{
	struct call_finder *finder = container_of(stacks, struct call_finder, stacks);

	if (stack_depth(stack) != 1 || ++finder->count != finder->wanted)
		return;
	finder->now = stack->now;
	finder->goroutine = stack->goroutine;
	finder->instructions = stack->counters.instructions;
}

static void look_for_call(struct survey *survey, const struct call_stack *stack, u64 to)
{
	struct call_finder *finder = container_of(survey, struct call_finder, survey);
	const struct thread *thread = finder->now.thread;

	if (survey->is_done || stack->goroutine != finder->goroutine ||
	    stack->counters.instructions <= finder->instructions)
		return;
	if (finder->goroutine ? stack->now.thread->pid != thread->pid :
				stack->now.thread != thread ||
					(!thread->id && stack->now.stream != finder->now.stream))
		return;
	finder->position = to - (stack->counters.instructions - finder->instructions);
	survey->is_done = true;
}

static void look_in_steps(struct survey *survey, const struct call_stack *stack,
			  const struct step *steps, size_t count, u64 from, u64 to)
{
	look_for_call(survey, stack, to);
}

static void look_in_path_refs(struct survey *survey, const struct call_stack *stack,
			      const struct path_ref_run *run, u64 from, u64 to)
{
	look_for_call(survey, stack, to);
}

u64 find_call(const struct scope *scope, const char *function, u64 number, u64 *position)
{
	struct call_finder finder = {
		.survey = { look_in_steps, .path_refs = look_in_path_refs },
		.wanted = number,
		.position = scope->index.instructions - 1,
	};
	struct timeline timeline = {
		.trace = scope->index.trace,
		.selection.to = U64_MAX,
		.nr_threads = scope->iter->timeline.nr_threads,
		.view = &finder.stacks.view,
		.quiet = true,
	};
	struct inlined_code inlined = {};

	*vec_push(&timeline.selection.functions) = function;
	stacks_init(
		&finder.stacks,
		&(struct stack_view){ .enter = count_call,
				      .by_thread = timeline.trace->capture.streams.count == 1 });
	timeline_run_inlined(&timeline, &inlined, false);
	if (finder.count >= number) {
		iter_survey(scope->iter, &finder.survey, 0, U64_MAX);
		*position = finder.position;
	}
	stacks_free(&finder.stacks);
	timeline_free(&timeline);
	inlined_code_free(&inlined);
	selection_free(&timeline.selection);
	return finder.count;
}

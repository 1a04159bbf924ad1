// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The fast path of block-counts.h: counts whole cached paths, and expands each once at the end. */
#include "lib/stack/fast-path.h"
#include "lib/stack/quick-stack.h"
#include "tools/analysis/block-counts.h"
#include "tools/analysis/inlined-totals.h"

struct hop {
	u32 count : 31; /* its index */
	u32 taken : 1;
	u32 instructions; /* from the start of the path to its own end */
};

/* The extra of a path's summary. That of each edge is its struct call_site. */
struct counted_path {
	/* It counts as a whole only in a frame of this function, in which it first ran. */
	const struct function *function;
	u64 runs;
	u64 time;	    /* of those of the runs that its blocks share evenly */
	u64 open_functions; /* inlined_totals.open, when its shares last saw it */
	s32 has_shares;	    /* all ones if so */
	u32 detail;	    /* 1 + its index */
};

/* What the loop over the paths seldom needs. */
struct path_detail {
	const struct path_summary *summary;
	struct path_shares *shares;
	u32 first_hop;
	u32 nr_hops;
};

/* The loop is compiled once for each. */
enum purpose {
	FOR_BLOCKS,
	FOR_INLINED,
	FOR_ANYTHING,
};

static struct counted_path *counted_path(const struct path_summary *summary)
{
	return path_extra(summary, struct counted_path);
}

static struct path_detail *detail_of(const struct block_counts *counts,
				     const struct counted_path *path)
{
	return &counts->paths.items[path->detail - 1];
}

/* NOLINTBEGIN(clang-analyzer-core.*): a path has a block, and each of its edges ends one. */
static void remember(struct block_counts *counts, const struct path_summary *summary,
		     const struct step *steps, const struct hop *hops, size_t count)
{
	struct path_detail detail = { summary, NULL, counts->hops.count, count };
	struct counted_path *path = counted_path(summary);

	for (u32 i = 0, hop = 0; i < summary->nr_edges; i++) {
		while (hops[hop].instructions < summary->edges[i].instructions)
			hop++;
		edge_extras(summary, struct call_site)[i] =
			(struct call_site){ hops[hop].count,
					    counts->all.items[hops[hop].count].inlined };
	}
	for (size_t i = 0; i < count; i++)
		*vec_push(&counts->hops) = hops[i];
	if (!counts->inlined || inlined_totals_learn(counts->inlined, steps, count, &detail.shares))
		path->function = counts->all.items[hops->count].function;
	path->has_shares = detail.shares ? -1 : 0;
	*vec_push(&counts->paths) = detail;
	path->detail = counts->paths.count;
}
/* NOLINTEND(clang-analyzer-core.*) */

/* Takes a path block by block, which defines the result. */
static void take_slowly(struct block_counts *counts, struct call_stack *stack, struct moment *now,
			const struct path_ref_run *run, const struct path_ref *ref)
{
	const struct path_summary *summary = summary_of(run->summaries, ref);
	struct stacks *stacks = &counts->stacks;
	const struct call_edge *edge = summary->edges;
	struct hop hops[MAX_HOPS];
	struct path_steps path;
	struct step *steps = path.steps;
	u32 instructions = 0;
	size_t count;

	summary_expand(&stacks->timeline->flow, summary, &path);
	count = path.count;
	steps[count - 1].next = ref[1].block;
	for (size_t i = 0; i < count; i++) {
		u32 length = stacks->blocks[steps[i].block].nr_instructions;

		time_cursor_seek(run->cursor, now, now->position + length);
		instructions += length;
		stack->counters.instructions += length;
		stack->now.time = stack->counters.time = max(stack->counters.time, now->time);
		hops[i] = (struct hop){ block_counts_add(counts, stack, steps[i], stack->now.time),
					steps[i].taken, instructions };
		if (edge < summary->edges + summary->nr_edges && edge->instructions == instructions)
			take_long_way(stacks, stack, edge++, steps[i].next);
	}
	if (!counted_path(summary)->detail)
		remember(counts, summary, steps, hops, count);
}

/* One run of path references on its way through the loop. */
struct path_walk {
	struct block_counts *counts;
	struct inlined_totals *inlined;
	const struct target *targets;
	struct call_stack *stack;
	struct counted_stack *counted;
	struct moment *now;
	const struct path_ref_run *run;
	struct quick_stack quick;
	const struct function *running;
	struct call_site *site;	      /* past the last */
	const struct call_site *lazy; /* the first whose inlined functions were opened lazily */
	struct quick_clock clock;
	u64 ran;  /* instructions from the clock's start to the path's */
	u64 time; /* at which the path begins */
	u32 last; /* see struct counted_stack; stale after a path that ends without an edge */
};

static void hold_stack(struct path_walk *walk)
{
	struct counted_stack *counted = walk->counted;

	vec_reserve(&counted->sites, walk->stack->frames.capacity);
	walk->quick = hold(walk->stack);
	walk->running = running_function(walk->quick.top);
	walk->last = counted->last;
	walk->lazy = walk->site = counted->sites.items + counted->sites.count;
}

static void catch_up(struct path_walk *walk, const struct call_site *end)
{
	if (walk->inlined)
		inlined_totals_catch_up(walk->inlined, walk->lazy, end);
	walk->lazy = end;
}

static void release_stack(struct path_walk *walk, cost_pair now)
{
	catch_up(walk, walk->site);
	let_go(walk->stack, &walk->quick, now);
	walk->stack->now.time = now[1];
	walk->counted->last = walk->last;
	walk->counted->sites.count = walk->site - walk->counted->sites.items;
}

static void hold_all(struct path_walk *walk)
{
	hold_stack(walk);
	walk->clock = read_clock(walk->stack->counters.time, walk->now, walk->run->cursor,
				 walk->stack->counters.instructions, walk->now->position);
	walk->ran = walk->now->position - walk->clock.position;
	walk->time = walk->counted->time;
}

static void release_all(struct path_walk *walk)
{
	time_cursor_seek(walk->run->cursor, walk->now, walk->clock.position + walk->ran);
	walk->counted->time = walk->time;
	release_stack(walk, (cost_pair){ walk->clock.start[0] + walk->ran,
					 max(walk->stack->counters.time, walk->time) });
}

static __always_inline u64 time_after(const struct path_walk *walk, u64 instructions)
{
	return walk->clock.start[1] + (walk->clock.rate * (walk->ran + instructions) >> RATE_SHIFT);
}

static __attribute__((noinline, cold)) void open_site(struct path_walk *walk,
						      const struct call_site *site)
{
	catch_up(walk, site);
	inlined_totals_open(walk->inlined, site->inlined);
	walk->lazy++;
}

/* These two do what the view's enter and leave would, for frames that the fast path has moved. */
static __always_inline void follow_call(struct path_walk *walk, struct call_site site,
					enum purpose purpose)
{
	*walk->site++ = site;
	walk->last = 0;
	if (purpose != FOR_BLOCKS && site.inlined &&
	    unlikely(!inlined_totals_open_lazily(walk->inlined, site.inlined)))
		open_site(walk, walk->site - 1);
}

static __always_inline void follow_return(struct path_walk *walk, const struct frame *frame,
					  cost_pair now, enum purpose purpose)
{
	struct call_site site = *--walk->site;
	cost_pair cost = now - PAIR(frame->entered);

	walk->last = site.count;
	if (purpose != FOR_BLOCKS && unlikely(walk->site < walk->lazy)) {
		walk->lazy = walk->site;
		if (site.inlined)
			inlined_totals_close(walk->inlined, site.inlined, cost);
	} else if (purpose != FOR_BLOCKS && site.inlined) {
		inlined_totals_close_lazily(walk->inlined, site.inlined, cost);
	}
	if (purpose == FOR_ANYTHING && walk->counts->book_call)
		walk->counts->book_call(walk->counts, frame, site.count,
					(struct cost){ cost[0], cost[1] });
}

static __always_inline void count_jump(struct block_counts *counts, const struct call_edge *edge,
				       struct call_site site, u32 to, enum purpose purpose)
{
	if (purpose == FOR_BLOCKS || (purpose == FOR_INLINED && !site.inlined))
		return;
	if (counts->stacks.blocks[edge->from].kind == BRANCH_INDIRECT_JUMP)
		++*id_map_slot(&counts->jumps, site.count, to);
}

/* Fails if the edge must go the long way. */
static __always_inline bool take_path_edge(struct path_walk *walk, const struct call_edge *edge,
					   struct call_site site, u32 to, cost_pair now,
					   enum purpose purpose)
{
	const struct target *targets = walk->targets;
	const struct frame *top = walk->quick.top;

	walk->last = site.count;
	if (edge->kind == CALL_EDGE_RETURN) {
		if (unlikely(top->returns_to != to))
			return false;
		for (bool is_tail = true; is_tail; top--) {
			if (unlikely(top <= walk->quick.floor))
				return false;
			is_tail = top->kind == FRAME_TAIL;
			follow_return(walk, top, now, purpose);
			pop(&walk->quick, now);
		}
		walk->running = top->function;
		return true;
	}
	if (edge->kind != CALL_EDGE_CALL) {
		count_jump(walk->counts, edge, site, to, purpose);
		if (effect_of_jump(edge, targets, to) == JUMP_STAYS)
			return true;
		/* A jump that ends a round of tail calls would overwrite their frames unseen. */
		if (tail_call_base(top, targets[to].entry) != top)
			return false;
	}
	if (unlikely(!take_edge(&walk->quick, walk->stack, edge, targets, to, now)))
		return false;
	if (walk->quick.top > top) {
		follow_call(walk, site, purpose);
		walk->running = walk->quick.top->function;
	}
	return true;
}

static __attribute__((noinline, cold)) void
take_hard_edge(struct path_walk *walk, const struct call_edge *edge, u32 to, cost_pair now)
{
	release_stack(walk, now);
	take_long_way(&walk->counts->stacks, walk->stack, edge, to);
	hold_stack(walk);
}

/* If @times is given, it has when each edge comes. */
static __always_inline void take_edges(struct path_walk *walk, const struct path_summary *summary,
				       const struct path_ref *ref, const u64 *times,
				       enum purpose purpose)
{
	const struct call_site *site = edge_extras(summary, struct call_site);

	for (const struct call_edge *edge = summary->edges, *end = edge + summary->nr_edges;
	     edge < end; edge++, site++) {
		u32 to = edge->to ?: ref[1].block;
		cost_pair now = { walk->clock.start[0] + walk->ran + edge->instructions,
				  times ? *times++ : time_after(walk, edge->instructions) };

		if (likely(take_path_edge(walk, edge, *site, to, now, purpose)))
			continue;
		take_hard_edge(walk, edge, to, now);
	}
	walk->ran += instructions_between(ref, ref + 1);
}

static __always_inline bool needs_review(const struct inlined_totals *inlined,
					 const struct counted_path *path)
{
	return (path->open_functions ^ inlined->open) & path->has_shares;
}

static __attribute__((noinline)) void review(struct path_walk *walk, const struct call_site *end,
					     struct counted_path *path)
{
	struct path_shares *shares = detail_of(walk->counts, path)->shares;

	path->open_functions = walk->inlined->open;
	if (!shares->overlapping && is_known_disjoint(walk->inlined, shares->hash))
		return;
	catch_up(walk, end);
	inlined_totals_review(walk->inlined, shares, path->runs, path->time);
}

/* Where the time curve bends within a path, its blocks differ in speed. Notes when each edge comes. */
static void time_blocks(struct path_walk *walk, const struct path_detail *detail, u64 *times)
{
	const struct hop *hops = walk->counts->hops.items + detail->first_hop;
	const struct path_summary *summary = detail->summary;

	for (u32 i = 0, edge = 0; i < detail->nr_hops; i++) {
		u64 along = walk->ran + hops[i].instructions, time;

		if (along > walk->clock.length) {
			u64 position = walk->clock.position + along;

			walk->clock =
				next_clock(walk->stack->counters.time, walk->now, walk->run->cursor,
					   walk->clock.start[0] + along, position);
			walk->ran = position - walk->clock.position - hops[i].instructions;
		}
		time = max(walk->time, time_after(walk, hops[i].instructions));
		walk->counts->all.items[hops[i].count].time += time - walk->time;
		walk->time = time;
		if (edge < summary->nr_edges &&
		    summary->edges[edge].instructions == hops[i].instructions)
			times[edge++] = time;
	}
}

/* Takes any path, and leaves the last block of the top frame right. */
static __attribute__((noinline)) void take_odd_path(struct path_walk *walk,
						    const struct path_ref *ref)
{
	const struct path_summary *summary = summary_of(walk->run->summaries, ref);
	struct counted_path *path = counted_path(summary);
	struct block_counts *counts = walk->counts;
	const struct path_detail *detail;
	u64 times[MAX_HOPS];

	if (walk->inlined && needs_review(walk->inlined, path))
		review(walk, walk->site, path);
	if (path->function != walk->running ||
	    (path->has_shares && detail_of(counts, path)->shares->overlapping)) {
		release_all(walk);
		take_slowly(counts, walk->stack, walk->now, walk->run, ref);
		hold_all(walk);
		return;
	}
	detail = detail_of(counts, path);
	time_blocks(walk, detail, times);
	path->runs++;
	take_edges(walk, summary, ref, times, FOR_ANYTHING);
	if (!summary->nr_edges || summary->edges[summary->nr_edges - 1].to)
		walk->last = counts->hops.items[detail->first_hop + detail->nr_hops - 1].count;
}

static __always_inline void take_paths(struct path_walk *walk, enum purpose purpose)
{
	const struct path_summaries summaries = *walk->run->summaries;
	const struct path_ref *ref = walk->run->first, *last = walk->run->end - 1;

	for (; ref < last; ref++) {
		const struct path_summary *summary = summary_of(&summaries, ref);
		struct counted_path *path = counted_path(summary);
		u64 time = time_after(walk, instructions_between(ref, ref + 1));

		prefetch_summary(&summaries, ref, sizeof(*path));
		if (unlikely(path->function != walk->running || time < walk->time ||
			     walk->ran + instructions_between(ref, ref + 1) > walk->clock.length)) {
			take_odd_path(walk, ref);
			continue;
		}
		if ((purpose == FOR_INLINED || (purpose == FOR_ANYTHING && walk->inlined)) &&
		    unlikely(needs_review(walk->inlined, path)))
			review(walk, walk->site, path);
		path->runs++;
		path->time += time - walk->time;
		walk->time = time;
		take_edges(walk, summary, ref, NULL, purpose);
	}
	take_odd_path(walk, last);
}

void path_counts_take(struct block_counts *counts, struct moment *now, struct path_ref_run *run)
{
	struct call_stack *stack = stack_at(&counts->stacks, now);
	struct path_walk walk = {
		.counts = counts,
		.inlined = counts->inlined,
		.targets = counts->stacks.targets,
		.stack = stack,
		.now = now,
		.run = run,
	};

	stack_arrive(&counts->stacks, stack, run->first->block);
	block_counts_wait(counts, stack, now->time);
	if (counts->inlined)
		inlined_totals_switch(counts->inlined, stack);
	walk.counted = counted_stack(counts, stack);
	hold_all(&walk);
	if (counts->book_call)
		take_paths(&walk, FOR_ANYTHING);
	else if (counts->inlined)
		take_paths(&walk, FOR_INLINED);
	else
		take_paths(&walk, FOR_BLOCKS);
	release_all(&walk);
	stack->now.time = now->time;
	stack->now.ticks = now->ticks;
}

static void expand(struct block_counts *counts, const struct path_detail *detail)
{
	const struct counted_path *path = counted_path(detail->summary);
	const struct hop *hops = counts->hops.items + detail->first_hop;
	u64 time = 0;

	for (const struct hop *hop = hops; hop < hops + detail->nr_hops; hop++) {
		struct block_count *count = &counts->all.items[hop->count];
		u64 earlier = time;

		time = mul_div(path->time, hop->instructions,
			       hops[detail->nr_hops - 1].instructions);
		count->runs += path->runs;
		count->taken += hop->taken ? path->runs : 0;
		count->time += time - earlier;
	}
	if (detail->shares)
		inlined_totals_review(counts->inlined, detail->shares, path->runs, path->time);
}

static void forget_paths(struct path_extras *extras)
{
	struct block_counts *counts = container_of(extras, struct block_counts, path_extras);

	vec_for_each(detail, &counts->paths) {
		expand(counts, detail);
		free(detail->shares);
	}
	vec_free(&counts->paths);
	vec_free(&counts->hops);
}

void path_counts_init(struct block_counts *counts)
{
	counts->path_extras =
		(struct path_extras){ sizeof(struct counted_path), sizeof(struct call_site),
				      .forget = forget_paths };
	counts->stacks.view.path_extras = &counts->path_extras;
}

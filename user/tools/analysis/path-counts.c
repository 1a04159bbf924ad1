// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/quick-stack.h"
#include "tools/analysis/inlined-totals.h"
#include "tools/analysis/path-counts.h"

#define MEMORY_SIZE (256 * MIB)
#define INDEX_SIZE  (NR_PATH_REFS * sizeof(u32))

struct hop {
	u32 count : 31; /* its index */
	u32 taken : 1;
	u32 instructions; /* from the start of the path to its own end */
};

struct path_edge {
	struct call_edge edge;
	struct call_site site;
	u32 hop;
	bool is_indirect_jump;
};

/* Its edges are followed by its hops. */
struct counted_path {
	/* It counts as a whole only in a frame of this function, in which it first ran. */
	const struct function *function;
	u64 runs;
	u64 time;	    /* of those of the runs that its blocks share evenly */
	u64 open_functions; /* inlined_totals.open, when @shares last saw it */
	struct path_shares *shares;
	u32 last; /* the count of its last block */
	u16 instructions;
	u16 nr_hops;
	u16 nr_edges;
	struct path_edge edges[];
};

#define MAX_PATH_SIZE \
	(sizeof(struct counted_path) + MAX_HOPS * (sizeof(struct path_edge) + sizeof(struct hop)))

struct path_counts {
	u32 *by_ref; /* where each is in @memory; at 0 is one that fits no function */
	char *memory;
	size_t used;
};

static struct hop *hops_of(const struct counted_path *path)
{
	return (struct hop *)(path->edges + path->nr_edges);
}

static size_t size_of(const struct counted_path *path)
{
	return (char *)(hops_of(path) + path->nr_hops) - (char *)path;
}

size_t path_steps(const struct flow *flow, u32 path_ref, enum branch_rules rules,
		  struct step steps[MAX_HOPS])
{
	u32 index = path_ref_index(path_ref), hops[MAX_HOPS], nr_bits = 0;
	size_t count = path_cache_retrace(flow->path_cache, (struct graph *)&flow->graph, index,
					  rules, hops);

	for (size_t i = 0; i < count; i++) {
		enum branch_kind kind = flow->graph.blocks[hops[i]].kind;

		nr_bits += takes_bit(rules, kind);
		steps[i] = (struct step){
			.block = hops[i],
			.next = i + 1 < count ? hops[i + 1] : NOWHERE,
			.taken = kind == BRANCH_CONDITIONAL ? index >> (PATH_BITS - nr_bits) & 1 :
							      kind >= BRANCH_JUMP,
		};
	}
	return count;
}

static void remember(struct block_counts *counts, u32 path_ref, const struct path_summary *summary,
		     const struct step *steps, const struct hop *hops, size_t count)
{
	struct path_counts *paths = counts->paths;
	struct counted_path *path = (void *)(paths->memory + paths->used);

	*path = (struct counted_path){
		.function = counts->all.items[hops->count].function,
		.last = hops[count - 1].count,
		.instructions = summary_instructions(summary),
		.nr_hops = count,
		.nr_edges = summary->nr_edges,
	};
	for (u32 i = 0, hop = 0; i < summary->nr_edges; i++) {
		const struct call_edge *edge = &summary->edges[i];

		while (hops[hop].instructions < edge->instructions)
			hop++;
		path->edges[i] = (struct path_edge){
			*edge,
			{ hops[hop].count, counts->all.items[hops[hop].count].inlined },
			hop,
			counts->stacks.blocks[edge->from].kind == BRANCH_INDIRECT_JUMP,
		};
	}
	memcpy(hops_of(path), hops, count * sizeof(*hops));
	if (counts->inlined && !inlined_totals_learn(counts->inlined, steps, count, &path->shares))
		path->function = NULL;
	paths->by_ref[path_ref] = paths->used;
	paths->used += size_of(path);
}

/* Takes a path block by block, which defines the result. Go never comes in path references. */
static __attribute__((noinline)) void take_slowly(struct block_counts *counts,
						  struct call_stack *stack, struct moment *now,
						  const struct path_ref_run *run,
						  const u32 *path_ref)
{
	const struct path_summary *summary =
		(void *)(run->summaries->memory + run->summaries->by_ref[*path_ref]);
	struct stacks *stacks = &counts->stacks;
	struct step steps[MAX_HOPS];
	struct hop hops[MAX_HOPS];
	size_t count = path_steps(&stacks->timeline->flow, *path_ref, run->rules, steps);
	const struct call_edge *edge;
	u32 instructions = 0;

	if (!summary_instructions(summary))
		summary = summaries_learn(run->summaries, &stacks->functions,
					  &stacks->timeline->flow, *path_ref, run->rules);
	edge = summary->edges;
	steps[count - 1].next = path_ref_block(path_ref[1]);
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
	/* Once the memory is full, new paths are always taken this way. */
	if (!counts->paths->by_ref[*path_ref] && counts->paths->used <= MEMORY_SIZE - MAX_PATH_SIZE)
		remember(counts, *path_ref, summary, steps, hops, count);
}

/* One run of path references on its way through the loop. */
struct path_walk {
	struct block_counts *counts;
	struct call_stack *stack;
	struct counted_stack *counted;
	struct moment *now;
	struct time_cursor *cursor;
	struct quick_stack quick;
	struct quick_clock clock;
	u64 ran;  /* instructions from the clock's start to the path's */
	u64 time; /* at which the path begins */
	u32 last; /* see struct counted_stack */
};

static __always_inline void hold_stack(struct path_walk *walk)
{
	walk->quick = hold(walk->stack, true);
	walk->last = walk->counted->last;
	vec_reserve(&walk->counted->sites, walk->stack->frames.capacity);
}

static __always_inline void release_stack(struct path_walk *walk, cost_pair now)
{
	let_go(walk->stack, &walk->quick, now);
	walk->stack->now.time = now[1];
	walk->counted->last = walk->last;
}

static __always_inline void hold_clock(struct path_walk *walk)
{
	walk->clock = read_clock(walk->stack, walk->now, walk->cursor,
				 walk->stack->counters.instructions, walk->now->position);
	walk->ran = walk->now->position - walk->clock.position;
	walk->time = walk->counted->time;
}

static __always_inline void release_clock(struct path_walk *walk)
{
	time_cursor_seek(walk->cursor, walk->now, walk->clock.position + walk->ran);
	walk->counted->time = walk->time;
	release_stack(walk, (cost_pair){ walk->clock.start[0] + walk->ran,
					 max(walk->stack->counters.time, walk->time) });
}

static __always_inline u64 time_after(const struct path_walk *walk, u64 instructions)
{
	return walk->clock.start[1] + (walk->clock.rate * (walk->ran + instructions) >> RATE_SHIFT);
}

/* Where the time curve bends within a path, its blocks differ in speed. Notes when each ends. */
static __always_inline void time_blocks(struct path_walk *walk, const struct counted_path *path,
					u64 *times)
{
	const struct hop *hops = hops_of(path);

	for (u32 i = 0; i < path->nr_hops; i++) {
		u64 along = walk->ran + hops[i].instructions;

		if (along > walk->clock.length) {
			u64 position = walk->clock.position + along;

			walk->clock = next_clock(walk->stack, walk->now, walk->cursor,
						 walk->clock.start[0] + along, position);
			walk->ran = position - walk->clock.position - hops[i].instructions;
		}
		times[i] = max(walk->time, time_after(walk, hops[i].instructions));
		walk->counts->all.items[hops[i].count].time += times[i] - walk->time;
		walk->time = times[i];
	}
}

/* These two do what the view's enter and leave would, for frames that the fast path has moved. */
static __always_inline void follow_call(struct path_walk *walk, struct call_site site)
{
	walk->counted->sites.items[walk->counted->sites.count++] = site;
	walk->last = 0;
	if (site.inlined)
		inlined_totals_open(walk->counts->inlined, site.inlined);
}

static __always_inline void follow_return(struct path_walk *walk, const struct frame *frame,
					  cost_pair now)
{
	struct call_site site = walk->counted->sites.items[--walk->counted->sites.count];
	struct cost cost = { now[0] - frame->entered.instructions, now[1] - frame->entered.time };

	walk->last = site.count;
	if (site.inlined)
		inlined_totals_close(walk->counts->inlined, site.inlined, cost);
	if (walk->counts->book_call)
		walk->counts->book_call(walk->counts, frame, site.count, cost);
}

static __always_inline void take_path_edge(struct path_walk *walk, const struct path_edge *edge,
					   u32 to, cost_pair now)
{
	struct stacks *stacks = &walk->counts->stacks;
	const struct frame *top = walk->quick.top;
	bool is_done = true;

	walk->last = edge->site.count;
	if (edge->edge.kind == CALL_EDGE_RETURN) {
		is_done = take_return(&walk->quick, to, now);
		for (; top > walk->quick.top; top--)
			follow_return(walk, top, now);
	} else {
		if (edge->is_indirect_jump)
			++*id_map_slot(&walk->counts->jumps, edge->site.count, to);
		/* A jump that ends a round of tail calls would overwrite their frames unseen. */
		if (edge->edge.kind == CALL_EDGE_JUMP && stacks->targets[to].entry &&
		    stacks->targets[to].extent != edge->edge.extent)
			is_done = tail_call_base(top, stacks->targets[to].entry) == top;
		is_done = is_done && take_edge(&walk->quick, walk->stack, &edge->edge,
					       stacks->targets, to, now);
		if (walk->quick.top > top)
			follow_call(walk, edge->site);
	}
	if (likely(is_done))
		return;
	release_stack(walk, now);
	take_long_way(stacks, walk->stack, &edge->edge, to);
	hold_stack(walk);
}

/* Fails if the path must be taken slowly. */
static __always_inline bool take_path(struct path_walk *walk, struct counted_path *path,
				      const u32 *path_ref)
{
	struct inlined_totals *inlined = walk->counts->inlined;
	bool bends = walk->ran + path->instructions > walk->clock.length;
	u64 times[MAX_HOPS];

	if (unlikely(path->function != running_function(walk->quick.top)))
		return false;
	if (path->shares && path->open_functions != inlined->open) {
		path->open_functions = inlined->open;
		inlined_totals_review(inlined, path->shares, path->runs, path->time);
	}
	if (unlikely(bends)) {
		if (path->shares && path->shares->overlapping)
			return false;
		time_blocks(walk, path, times);
	} else {
		u64 time = max(walk->time, time_after(walk, path->instructions));

		path->time += time - walk->time;
		walk->time = time;
	}
	path->runs++;
	for (const struct path_edge *edge = path->edges; edge < path->edges + path->nr_edges;
	     edge++) {
		u32 along = edge->edge.instructions;

		take_path_edge(walk, edge, edge->edge.to ?: path_ref_block(path_ref[1]),
			       (cost_pair){ walk->clock.start[0] + walk->ran + along,
					    bends ? times[edge->hop] : time_after(walk, along) });
	}
	if (!path->nr_edges || path->edges[path->nr_edges - 1].edge.to)
		walk->last = path->last;
	walk->ran += path->instructions;
	return true;
}

static struct path_counts *new_path_counts(void)
{
	struct path_counts *paths = xcalloc(1, sizeof(*paths));

	*paths = (struct path_counts){ xreserve(INDEX_SIZE), xreserve(MEMORY_SIZE),
				       sizeof(struct counted_path) };
	return paths;
}

void path_counts_take(struct block_counts *counts, struct moment *now, struct path_ref_run *run)
{
	struct call_stack *stack = stack_at(&counts->stacks, now);
	struct path_walk walk = { counts, stack, .now = now, .cursor = run->cursor };
	struct path_counts paths;

	counts->paths = counts->paths ?: new_path_counts();
	paths = *counts->paths;
	stack_arrive(&counts->stacks, stack, path_ref_block(*run->first));
	block_counts_wait(counts, stack, now->time);
	if (counts->inlined)
		inlined_totals_switch(counts->inlined, stack);
	walk.counted = counted_stack(counts, stack);
	hold_stack(&walk);
	hold_clock(&walk);
	for (const u32 *path_ref = run->first, *end = run->end; path_ref < end; path_ref++) {
		if (likely(take_path(&walk, (void *)(paths.memory + paths.by_ref[*path_ref]),
				     path_ref)))
			continue;
		release_clock(&walk);
		take_slowly(counts, stack, now, run, path_ref);
		hold_stack(&walk);
		hold_clock(&walk);
	}
	release_clock(&walk);
	stack->now.time = now->time;
	stack->now.ticks = now->ticks;
}

static void expand(struct block_counts *counts, const struct counted_path *path)
{
	u64 time = 0;

	for (const struct hop *hop = hops_of(path); hop < hops_of(path) + path->nr_hops; hop++) {
		struct block_count *count = &counts->all.items[hop->count];
		u64 earlier = time;

		time = mul_div(path->time, hop->instructions, path->instructions);
		count->runs += path->runs;
		count->taken += hop->taken ? path->runs : 0;
		count->time += time - earlier;
	}
}

void path_counts_settle(struct block_counts *counts)
{
	struct path_counts *paths = counts->paths;

	if (!paths)
		return;
	for (size_t at = sizeof(struct counted_path); at < paths->used;) {
		const struct counted_path *path = (void *)(paths->memory + at);

		if (path->runs)
			expand(counts, path);
		if (path->shares)
			inlined_totals_review(counts->inlined, path->shares, path->runs,
					      path->time);
		free(path->shares);
		at += size_of(path);
	}
	unreserve(paths->by_ref, INDEX_SIZE);
	unreserve(paths->memory, MEMORY_SIZE);
	free(paths);
	counts->paths = NULL;
}

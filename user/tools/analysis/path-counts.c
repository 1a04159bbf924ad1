// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/frames.h"
#include "tools/analysis/inlined-totals.h"
#include "tools/analysis/path-counts.h"

#define MEMORY_SIZE (256 * MIB)
#define INDEX_SIZE  (NR_PATH_REFS * sizeof(u32))

struct hop {
	u32 count : 31; /* its index */
	u32 taken : 1;
};

/* A branch at which the running function may change. */
struct path_edge {
	u32 from;
	u32 to; /* NOWHERE in the last block: the next path reference begins there */
	u32 count;
	u16 instructions; /* from the start of the path */
	u8 kind;
};

/* Its edges are followed by its hops. */
struct counted_path {
	/* It counts as a whole only in a frame of this function, in which it first ran. */
	const struct function *function;
	u64 runs;
	u64 time;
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
	return ((char *)(hops_of(path) + path->nr_hops) - (char *)path + 7) & ~7UL;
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

static __always_inline bool changes_function(struct stacks *stacks, u32 from, u32 to,
					     enum branch_kind kind)
{
	return is_call_edge(kind) || leaves_extent(&stacks->functions, from, to) ||
	       (kind == BRANCH_INDIRECT_JUMP && switches_stacks(&stacks->functions, from));
}

/* Go never comes in path references, so the thread stays on this stack. */
static __always_inline void take_branch(struct stacks *stacks, struct call_stack *stack, u32 from,
					u32 to, enum branch_kind kind)
{
	if (!changes_function(stacks, from, to, kind))
		return;
	stack->now.time = stack->counters.time;
	stack_take_edge(stacks, stack, from, to);
	if (unlikely(!stack->frames.count))
		stack_arrive(stacks, stack, to);
}

/* Takes a path block by block, each with its own time. Notes their counts in @hops, if given. */
static void take_steps(struct block_counts *counts, struct call_stack *stack, struct moment *now,
		       struct time_cursor *cursor, const struct step *steps, size_t count,
		       struct hop *hops)
{
	for (size_t i = 0; i < count; i++) {
		const struct block *block = &counts->stacks.blocks[steps[i].block];
		u32 index;

		if (unlikely(now->position == cursor->line.end)) {
			time_cursor_pass_wait(cursor, now);
			block_counts_wait(counts, stack, now->time);
		}
		time_cursor_seek(cursor, now, now->position + block->nr_instructions);
		stack->counters.instructions += block->nr_instructions;
		stack->counters.time = max(stack->counters.time, now->time);
		index = block_counts_add(counts, stack, steps[i], stack->counters.time);
		if (hops)
			hops[i] = (struct hop){ index, steps[i].taken };
		take_branch(&counts->stacks, stack, steps[i].block, steps[i].next, block->kind);
	}
}

static void remember(struct block_counts *counts, u32 path_ref, const struct step *steps,
		     const struct hop *hops, size_t count)
{
	struct path_counts *paths = counts->paths;
	struct counted_path *path = (void *)(paths->memory + paths->used);
	const struct block *blocks = counts->stacks.blocks;
	u32 next = counts->stacks.timeline->flow.path_cache[path_ref_index(path_ref)].next;

	*path = (struct counted_path){
		.function = counts->all.items[hops->count].function,
		.last = hops[count - 1].count,
		.nr_hops = count,
	};
	for (size_t i = 0; i < count; i++) {
		enum branch_kind kind = blocks[steps[i].block].kind;
		bool is_last = i + 1 == count;

		path->instructions += blocks[steps[i].block].nr_instructions;
		if (changes_function(&counts->stacks, steps[i].block, steps[i].next, kind) ||
		    (is_last && (kind > BRANCH_CONDITIONAL || is_versioned(&blocks[next]))))
			path->edges[path->nr_edges++] =
				(struct path_edge){ steps[i].block,
						    is_last ? NOWHERE : steps[i].next,
						    hops[i].count, path->instructions, kind };
	}
	memcpy(hops_of(path), hops, count * sizeof(*hops));
	if (counts->inlined && !inlined_totals_learn(counts->inlined, steps, count, &path->shares))
		path->function = NULL;
	paths->by_ref[path_ref] = paths->used;
	paths->used += size_of(path);
}

static __attribute__((noinline)) void take_slowly(struct block_counts *counts,
						  struct call_stack *stack, struct moment *now,
						  const struct path_ref_run *run,
						  const u32 *path_ref)
{
	const struct path_counts *paths = counts->paths;
	const struct counted_path *path = (void *)(paths->memory + paths->by_ref[*path_ref]);
	size_t count = path->nr_hops;
	struct step steps[MAX_HOPS];
	struct hop hops[MAX_HOPS];

	for (size_t i = 0; i < count; i++) {
		steps[i].block = counts->all.items[hops_of(path)[i].count].block;
		steps[i].taken = hops_of(path)[i].taken;
		if (i)
			steps[i - 1].next = steps[i].block;
	}
	if (!count)
		count = path_steps(&counts->stacks.timeline->flow, *path_ref, run->rules, steps);
	steps[count - 1].next = path_ref_block(path_ref[1]);
	take_steps(counts, stack, now, run->cursor, steps, count, path->nr_hops ? NULL : hops);
	/* Once the memory is full, new paths are always taken this way. */
	if (!path->nr_hops && paths->used <= MEMORY_SIZE - MAX_PATH_SIZE)
		remember(counts, *path_ref, steps, hops, count);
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
	struct stacks *stacks = &counts->stacks;
	struct call_stack *stack = stack_at(stacks, now);
	const struct time_line *line = &run->cursor->line;
	struct inlined_totals *inlined = counts->inlined;
	u64 position = now->position;
	struct counted_stack *counted;

	counts->paths = counts->paths ?: new_path_counts();
	stack_arrive(stacks, stack, path_ref_block(*run->first));
	block_counts_wait(counts, stack, now->time);
	counted = counted_stack(counts, stack);
	if (inlined)
		inlined_totals_switch(inlined, stack);
	for (const u32 *path_ref = run->first; path_ref < run->end; path_ref++) {
		struct counted_path *path =
			(void *)(counts->paths->memory + counts->paths->by_ref[*path_ref]);
		u64 along = position - line->start, instructions = stack->counters.instructions;
		u64 time;

		/* Where the time curve bends within a path, its blocks differ in speed. */
		if (unlikely(path->function != running_function(stack) ||
			     position + path->instructions > line->end ||
			     counted->time != stack->counters.time)) {
			time_cursor_seek(run->cursor, now, position);
			take_slowly(counts, stack, now, run, path_ref);
			position = now->position;
			continue;
		}
		if (path->shares && path->open_functions != inlined->open) {
			path->open_functions = inlined->open;
			inlined_totals_review(inlined, path->shares, path->runs, path->time);
		}
		time = max(counted->time,
			   linear_clock_read(&line->time, along + path->instructions));
		path->runs++;
		path->time += time - counted->time;
		counted->time = time;
		counted->last = path->last;
		for (const struct path_edge *edge = path->edges, *end = edge + path->nr_edges;
		     edge < end; edge++) {
			u32 to = edge->to ?: path_ref_block(path_ref[1]);

			stack->counters.instructions = instructions + edge->instructions;
			stack->counters.time =
				max(stack->counters.time,
				    linear_clock_read(&line->time, along + edge->instructions));
			if (edge->kind == BRANCH_INDIRECT_JUMP)
				++*id_map_slot(&counts->jumps, edge->count, to);
			counted->last = edge->count;
			take_branch(stacks, stack, edge->from, to, edge->kind);
			if (edge->to)
				counted->last = path->last;
		}
		stack->counters.instructions = instructions + path->instructions;
		stack->counters.time = time;
		position += path->instructions;
	}
	time_cursor_seek(run->cursor, now, position);
	stack->now.time = now->time;
	stack->now.ticks = now->ticks;
}

static void expand(struct block_counts *counts, const struct counted_path *path)
{
	u64 instructions = 0, time = 0;

	for (const struct hop *hop = hops_of(path); hop < hops_of(path) + path->nr_hops; hop++) {
		struct block_count *count = &counts->all.items[hop->count];
		u64 earlier = time;

		instructions += counts->stacks.blocks[count->block].nr_instructions;
		time = mul_div(path->time, instructions, path->instructions);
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

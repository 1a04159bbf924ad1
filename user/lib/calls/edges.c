// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/param.h>

#include "lib/calls/edges.h"

/* Few of the possible paths ever run, so this much for each is ample. */
#define SUMMARY_BYTES_PER_PATH 32
#define MAX_SUMMARIES_SIZE     GIB
#define MAX_EXTRA_SIZE	       64
#define MAX_SUMMARY_SIZE \
	(sizeof(struct path_summary) + (MAX_HOPS + 8) * (sizeof(struct call_edge) + MAX_EXTRA_SIZE))

void summaries_init(struct path_summaries *summaries, const struct flow *flow,
		    struct path_extras *extras, bool has_edges)
{
	static const struct selection no_selection;
	static struct path_extras no_extras;

	*summaries = (struct path_summaries){
		.flow = flow,
		.extras = extras ?: &no_extras,
		.has_edges = has_edges,
		.by_path = reserve_by_path(flow, sizeof(u32)),
		.size = min(size_by_path(flow, SUMMARY_BYTES_PER_PATH), (size_t)MAX_SUMMARIES_SIZE),
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.used = sizeof(struct path_summary),
	};
	summaries->memory = xreserve(summaries->size);
	/* The first stands for no path, and is in no extent. */
	((struct path_summary *)summaries->memory)->extent = BIT(EXTENT_BITS) - 1;
	functions_init(&summaries->functions, &flow->graph, &no_selection);
}

/* Returns how many bits the path takes. */
static u32 count_branches(struct path_summary *summary, const struct graph *graph,
			  const struct path_steps *path)
{
	u64 instructions = 0, nr_bits = 0, nr_targets = path->takes_target;

	for (size_t i = 0; i < path->count; i++) {
		const struct block *block = &graph->blocks[path->steps[i].block];

		instructions += block->nr_instructions;
		/* A return that takes a target has no bit. */
		if (takes_bit(summary->rules, block->kind) && i < path->count - path->takes_target)
			summary->ends[nr_bits++] = instructions;
	}
	summary->ends[nr_bits] = instructions;
	summary->totals = instructions | nr_targets << TOTALS_TRACE_EVENTS_SHIFT |
			  (nr_bits + nr_targets) << TOTALS_BRANCHES_SHIFT;
	return nr_bits;
}

/*
 * A path that takes only a few bits has a number for each value of the others. Those that go equally
 * far are the same path, and share a summary. Returns 0 if none of them has one yet.
 */
static u32 find_twin(const struct path_summaries *summaries, const struct path_summary *wanted,
		     u32 nr_bits)
{
	for (u32 i = 0; i < BIT(PATH_BITS - nr_bits); i++) {
		u32 twin = summaries->by_path[wanted->path ^ i];

		if (((const struct path_summary *)(summaries->memory + twin))->totals ==
		    wanted->totals)
			return twin;
	}
	return 0;
}

static bool has_symbols_read(struct names *names, const struct path_steps *path)
{
	for (size_t i = 0; i < path->count; i++)
		if (!names_are_read(names, path->steps[i].block))
			return false;
	return names_are_read(names, path->next);
}

static u32 number_extent(struct path_summaries *summaries, u32 block)
{
	const struct symbol *extent = extent_of(&summaries->functions, block);
	void **number = table_slot(&summaries->extents, &extent, sizeof(void *));

	*number = *number ?: (void *)summaries->extents.count;
	return (size_t)*number;
}

/* @to is NOWHERE if it differs from run to run. Returns false if the function stays the same. */
static bool make_edge(struct functions *functions, u32 from, u32 to, struct call_edge *edge)
{
	const struct block *block = &functions->names.graph->blocks[from];

	if (!is_call_edge(block->kind) && to && !leaves_extent(functions, from, to))
		return false;
	*edge = (struct call_edge){ .from = from, .returns_to = block->next[EDGE_ONWARD] };
	if (block->kind == BRANCH_FAR_RETURN || switches_stacks(functions, from))
		edge->kind = CALL_EDGE_OTHER;
	else if (block->kind == BRANCH_RETURN)
		edge->kind = CALL_EDGE_RETURN;
	else if (is_call_edge(block->kind))
		edge->kind = edge->returns_to ? CALL_EDGE_CALL : CALL_EDGE_OTHER;
	else
		edge->kind = to ? CALL_EDGE_JUMP : CALL_EDGE_INDIRECT_JUMP;
	return true;
}

static void add_edges(struct path_summaries *summaries, struct path_summary *summary,
		      const struct path_steps *path)
{
	u32 instructions = 0;

	summary->extent = number_extent(summaries, path->steps->block);
	for (const struct step *step = path->steps; step < path->steps + path->count; step++) {
		struct call_edge *edge = &summary->edges[summary->nr_edges];

		instructions += summaries->flow->graph.blocks[step->block].nr_instructions;
		if (!make_edge(&summaries->functions, step->block, step->next ?: path->next, edge))
			continue;
		if (edge->kind == CALL_EDGE_INDIRECT_JUMP)
			summary->jump_extent = number_extent(summaries, step->block);
		edge->to = step->next;
		edge->instructions = instructions;
		summary->nr_edges++;
		summary->nr_with_targets += edge->to != NOWHERE;
	}
	if (summary->nr_edges > summaries->most_edges)
		summaries->most_edges = summary->nr_edges;
}

static u32 add_summary(struct path_summaries *summaries, const struct path_summary *head,
		       const struct path_steps *path)
{
	const struct path_extras *extras = summaries->extras;
	size_t offset = roundup(summaries->used, SUMMARY_ALIGNMENT) + extras->path_size;
	struct path_summary *summary = (struct path_summary *)(summaries->memory + offset);

	*summary = *head;
	if (summaries->has_edges)
		add_edges(summaries, summary, path);
	summaries->used = offset + sizeof(*summary) +
			  summary->nr_edges * (sizeof(struct call_edge) + extras->edge_size);
	if (extras->learn)
		extras->learn(summaries->extras, summaries, summary, path);
	return offset;
}

u32 summaries_learn(struct path_summaries *summaries, u32 path, enum branch_rules rules,
		    bool may_read_symbols)
{
	struct path_summary head = { .rules = rules, .path = path };
	struct path_steps expanded;
	u32 nr_bits, offset;

	path_expand(summaries->flow, path, rules, &expanded);
	nr_bits = count_branches(&head, &summaries->flow->graph, &expanded);
	pthread_mutex_lock(&summaries->lock);
	offset = find_twin(summaries, &head, nr_bits);
	if (!offset && summaries->used < summaries->size - MAX_SUMMARY_SIZE &&
	    (may_read_symbols || !summaries->has_edges ||
	     has_symbols_read(&summaries->functions.names, &expanded)))
		offset = add_summary(summaries, &head, &expanded);
	atomic_store_explicit(&summaries->by_path[path], offset, memory_order_release);
	pthread_mutex_unlock(&summaries->lock);
	return offset;
}

void summaries_free(struct path_summaries *summaries)
{
	if (!summaries->memory)
		return;
	if (summaries->extras->forget)
		summaries->extras->forget(summaries->extras);
	unreserve(summaries->by_path, size_by_path(summaries->flow, sizeof(u32)));
	unreserve(summaries->memory, summaries->size);
	functions_free(&summaries->functions);
	table_free(&summaries->extents, NULL);
	summaries->memory = NULL;
}

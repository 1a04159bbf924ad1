// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/mman.h>

#include "lib/calls/edges.h"

#define SUMMARIES_SIZE (256 * MIB)
#define MAX_EXTRA_SIZE 64
#define MAX_SUMMARY_SIZE \
	(sizeof(struct path_summary) + (MAX_HOPS + 2) * (sizeof(struct call_edge) + MAX_EXTRA_SIZE))

void summaries_init(struct path_summaries *summaries, const struct flow *flow,
		    struct path_extras *extras)
{
	static struct path_extras none;

	*summaries = (struct path_summaries){
		.extras = extras ?: &none,
		.by_ref = reserve_by_path_ref(flow, sizeof(u32)),
		.index_size = size_by_path_ref(flow, sizeof(u32)),
		.memory = (char *)xreserve(SUMMARIES_SIZE) + MAX_EXTRA_SIZE,
		.used = sizeof(struct path_summary),
	};
	/* Give the summary of unknown paths a huge branch count, so that summing stops at it. */
	((struct path_summary *)summaries->memory)->totals = BIT(63);
}

/* The last block's successor may differ from one path reference to the next. */
static bool may_be_call_edge(struct functions *functions, const struct cached_path *path, u32 from,
			     u32 to)
{
	const struct block *blocks = functions->names.graph->blocks;

	if (is_call_edge(blocks[from].kind))
		return true;
	if (to == NOWHERE && (path->to_target || is_versioned(&blocks[path->next])))
		return true;
	return leaves_extent(functions, from, to ?: path->next);
}

static struct call_edge make_edge(struct functions *functions, u32 from)
{
	const struct block *block = &functions->names.graph->blocks[from];

	if (block->kind == BRANCH_FAR_RETURN || switches_stacks(functions, from))
		return (struct call_edge){ .from = from, .kind = CALL_EDGE_OTHER };
	if (block->kind == BRANCH_RETURN)
		return (struct call_edge){ .from = from, .kind = CALL_EDGE_RETURN };
	if (is_call_edge(block->kind))
		return (struct call_edge){ .returns_to = block->next[EDGE_ONWARD],
					   from,
					   .kind = CALL_EDGE_CALL };
	return (struct call_edge){ .extent = extent_of(functions, from),
				   from,
				   .kind = CALL_EDGE_JUMP };
}

/* Only the last branch of a path can take a trace event. If it takes a bit too, it counts twice. */
static void count_branches(struct path_summary *summary, const struct flow *flow, const u32 *hops,
			   size_t count, u32 path_ref, enum branch_rules rules)
{
	u64 has_trace_event = rule_facts[rules].may_omit_targets ?
				      path_ref & PATH_REF_ARRIVES :
				      !!flow->path_cache[path_ref_index(path_ref)].to_target;
	u64 instructions = 0, branches = 0;

	for (size_t i = 0; i < count; i++) {
		const struct block *block = &flow->graph.blocks[hops[i]];

		instructions += block->nr_instructions;
		if (takes_bit(rules, block->kind))
			summary->ends[branches++] = instructions;
	}
	if (has_trace_event)
		summary->ends[branches++] = instructions;
	summary->trace_event_branch = branches - has_trace_event;
	summary->totals = instructions | has_trace_event << SUMMARY_TRACE_EVENTS_SHIFT |
			  branches << SUMMARY_BRANCHES_SHIFT;
}

static void tell_view(struct path_summaries *summaries)
{
	if (summaries->extras->forget)
		summaries->extras->forget(summaries->extras);
}

static void start_afresh(struct path_summaries *summaries)
{
	tell_view(summaries);
	/* This zeroes it, and touches no page. */
	madvise(summaries->by_ref, summaries->index_size, MADV_DONTNEED);
	memset(summaries->memory + sizeof(struct path_summary), 0,
	       summaries->used - sizeof(struct path_summary));
	summaries->used = sizeof(struct path_summary);
}

const struct path_summary *summaries_learn(struct path_summaries *summaries,
					   struct functions *functions, const struct flow *flow,
					   u32 path_ref, enum branch_rules rules)
{
	const struct cached_path *path = &flow->path_cache[path_ref_index(path_ref)];
	u32 hops[MAX_HOPS];
	size_t count = path_cache_retrace(flow->path_cache, (struct graph *)&flow->graph,
					  path_ref_index(path_ref), rules, hops);
	struct path_summary *summary;
	u32 instructions = 0;

	if (summaries->used > SUMMARIES_SIZE - MAX_SUMMARY_SIZE)
		start_afresh(summaries);
	summaries->used += summaries->extras->path_size;
	summary = (struct path_summary *)(summaries->memory + summaries->used);
	count_branches(summary, flow, hops, count, path_ref, rules);
	for (size_t i = 0; i < count; i++) {
		u32 from = hops[i], to = i + 1 < count ? hops[i + 1] : NOWHERE;
		struct call_edge *edge = &summary->edges[summary->nr_edges];

		instructions += flow->graph.blocks[from].nr_instructions;
		if (!may_be_call_edge(functions, path, from, to))
			continue;
		*edge = make_edge(functions, from);
		edge->to = to;
		edge->instructions = instructions;
		summary->nr_edges++;
	}
	summaries->by_ref[path_ref] = summaries->used;
	summaries->used += sizeof(*summary) + summary->nr_edges * (sizeof(struct call_edge) +
								   summaries->extras->edge_size);
	return summary;
}

void summaries_free(struct path_summaries *summaries)
{
	if (!summaries->memory)
		return;
	tell_view(summaries);
	unreserve(summaries->by_ref, summaries->index_size);
	unreserve(summaries->memory - MAX_EXTRA_SIZE, SUMMARIES_SIZE);
}

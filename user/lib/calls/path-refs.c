// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Whether a path has call edges, and how many, follows the traced program, so branches on that would
 * be mispredicted all the time. The loop here copies a little too much instead, and overwrites it.
 */
#include "lib/base/cpu.h"
#include "lib/calls/path-refs.h"

#define ARRIVAL_TOTALS (BIT(TOTALS_TRACE_EVENTS_SHIFT) | BIT(TOTALS_BRANCHES_SHIFT))

typedef u32 edge_pair
	__attribute__((vector_size(2 * sizeof(struct call_edge)), aligned(4), may_alias));

/* One run of a batch. */
struct run {
	const char *summaries;
	const u32 *log;
	struct path_ref *refs;
	size_t count;
	bool has_arrivals;
};

/* Its loads do not depend on each other, so their cache misses overlap. */
static bool find_summaries(const struct run *run, struct path_summaries *summaries,
			   enum branch_rules rules, bool may_read_symbols)
{
	const _Atomic u32 *by_path = summaries->by_path;
	const u32 *log = run->log, *end = log + run->count;
	struct path_ref *ref = run->refs;

	for (; log < end; log++, ref++) {
		u32 entry = *log;
		u32 summary =
			atomic_load_explicit(&by_path[logged_path(entry)], memory_order_acquire);

		if (unlikely(!summary)) {
			summary = summaries_learn(summaries, logged_path(entry), rules,
						  may_read_symbols);
			if (!summary)
				return false;
		}
		ref->summary = summary;
		ref->block = logged_block(entry);
	}
	ref->block = logged_block(*end);
	for (int i = 0; i < PREFETCH_REFS; i++)
		ref[i].summary = 0;
	return true;
}

/* The path is followed by the block @next, which begins the path @following. */
static __always_inline struct call_edge *copy_edges(struct call_edge *copy,
						    const struct path_summary *summary, u32 start,
						    u32 next, const struct path_summary *following)
{
	const edge_pair *from = (const edge_pair *)summary->edges;
	size_t size = summary->nr_edges * sizeof(*copy), last = summary->nr_with_targets;
	edge_pair offset = { start, start, start, start, start, start, start, start };
	edge_pair *to = (edge_pair *)copy;

	offset &= (edge_pair){ U32_MAX, 0, 0, 0, U32_MAX };
	to[0] = from[0] + offset;
	if (unlikely(size > sizeof(*to)))
		for (size_t i = 1; i * sizeof(*to) < size; i++)
			to[i] = from[i] + offset;
	copy[last].to = next;
	/* A jump stays in its function if the extents are the same. */
	if (unlikely(summary->jump_extent))
		size -= sizeof(*copy) * (summary->jump_extent == following->extent);
	return (void *)copy + size;
}

/* Sums from the first reference's total on. Returns the end of the edges, if it @copies them. */
static __always_inline struct call_edge *sum_totals(const struct run *run, struct call_edge *edge,
						    bool copies, bool has_arrivals)
{
	struct path_ref *ref = run->refs, *end = ref + run->count;
	const char *summaries = run->summaries;
	const u32 *log = run->log;
	u64 sum = ref->before;

	for (const struct path_summary *next = (const void *)(summaries + ref->summary); ref < end;
	     ref++) {
		const struct path_summary *summary = next;

		next = (const void *)(summaries + ref[1].summary);
		__builtin_prefetch(summaries + ref[PREFETCH_REFS].summary);
		if (copies)
			edge = copy_edges(edge, summary, sum, ref[1].block, next);
		sum += summary->totals;
		if (has_arrivals)
			sum += logged_arrival(*log++) * ARRIVAL_TOTALS;
		ref[1].before = sum;
	}
	return edge;
}

static __always_inline struct call_edge *sum_any(const struct run *run, struct call_edge *edge)
{
	if (run->has_arrivals)
		return edge ? sum_totals(run, edge, true, true) :
			      sum_totals(run, NULL, false, true);
	return edge ? sum_totals(run, edge, true, false) : sum_totals(run, NULL, false, false);
}

static __accelerated struct call_edge *sum_accelerated(const struct run *run,
						       struct call_edge *edge)
{
	return sum_any(run, edge);
}

static __attribute__((noinline)) struct call_edge *sum_portably(const struct run *run,
								struct call_edge *edge)
{
	return sum_any(run, edge);
}

static void sum_run(struct path_refs *refs, const struct run *run, u32 most_edges, bool needs_edges)
{
	struct call_edge *edge = NULL;

	if (needs_edges) {
		vec_reserve(&refs->edges, refs->edges.count + run->count * most_edges + 2);
		edge = refs->edges.items + refs->edges.count;
	}
	edge = cpu_is_accelerated() ? sum_accelerated(run, edge) : sum_portably(run, edge);
	if (needs_edges)
		refs->edges.count = edge - refs->edges.items;
	*vec_push(&refs->first_edges) = refs->edges.count;
}

bool path_refs_find(struct path_refs *refs, struct path_summaries *summaries,
		    const struct flow_batch *batch, bool may_read_symbols, bool needs_edges)
{
	vec_reserve(&refs->list, batch->nr_logged + PREFETCH_REFS);
	refs->edges.count = refs->first_edges.count = 0;
	*vec_push(&refs->first_edges) = 0;
	vec_for_each(event, &batch->events) {
		const struct path_ref_range *range = &event->path_refs;

		if (event->kind != FLOW_PATH_REFS)
			continue;
		refs->list.items[range->index].before = 0;
		for (u32 done = 0; done < range_length(range); done += MAX_RUN_LENGTH) {
			struct run run = {
				.summaries = summaries->memory,
				.log = batch->lanes[range->lane].log.items + range->first + done,
				.refs = refs->list.items + range->index + done,
				.count = min(range_length(range) - done, (u32)MAX_RUN_LENGTH),
				.has_arrivals = rule_facts[batch->rules].may_omit_targets,
			};

			if (!find_summaries(&run, summaries, batch->rules, may_read_symbols))
				return false;
			sum_run(refs, &run, summaries->most_edges, needs_edges);
		}
	}
	return true;
}

void path_refs_free(struct path_refs *refs)
{
	vec_free(&refs->list);
	vec_free(&refs->edges);
	vec_free(&refs->first_edges);
}

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Turns the cached paths that a batch has logged into path references and call edges. */
#ifndef SPT_LIB_CALLS_PATH_REFS_H
#define SPT_LIB_CALLS_PATH_REFS_H

#include "lib/calls/edges.h"

/* In path references. The totals of so many cannot overflow into each other. */
#define MAX_RUN_LENGTH 4096

/* A loop may look so many references ahead, even past the end, to fetch what it will need. */
#define PREFETCH_REFS 12

/* One run of a cached path. The last of a range is followed by one without a summary. */
struct path_ref {
	/* The sum of the totals before it. It wraps, so only a difference has a meaning. */
	u64 before;
	u32 summary; /* its offset in path_summaries.memory */
	u32 block;   /* its first */
};

/* Those of a batch. All zeroes to begin with. */
struct path_refs {
	VEC(struct path_ref) list; /* a range begins at its path_ref_range.index */
	/*
	 * These all have their targets. Their instructions are like those in path_ref.before. Jumps
	 * that stay in their function are left out, unless they end a run.
	 */
	VEC(struct call_edge) edges;
	/* Each range is cut into runs. This has where the edges of each begin, and then their end. */
	VEC(u32) first_edges;
};

/* Fails where summaries_learn() does. Leaves the edges out, unless it @needs_edges. */
bool path_refs_find(struct path_refs *refs, struct path_summaries *summaries,
		    const struct flow_batch *batch, bool may_read_symbols, bool needs_edges);
void path_refs_free(struct path_refs *refs);

static inline u32 range_length(const struct path_ref_range *range)
{
	return range->end - range->first;
}

static inline struct path_summary *summary_of(const struct path_summaries *summaries,
					      const struct path_ref *ref)
{
	return (struct path_summary *)(summaries->memory + ref->summary);
}

static inline u32 instructions_between(const struct path_ref *first, const struct path_ref *end)
{
	return end->before - first->before;
}

#endif

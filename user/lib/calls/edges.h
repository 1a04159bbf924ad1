/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the few branches at which the running function may change, in steps and in cached paths. */
#ifndef SPT_LIB_CALLS_EDGES_H
#define SPT_LIB_CALLS_EDGES_H

#include "lib/flow/flow.h"
#include "lib/flow/path-cache.h"
#include "lib/calls/exits.h"

enum call_edge_kind {
	CALL_EDGE_RETURN,
	CALL_EDGE_CALL,
	CALL_EDGE_JUMP, /* not a call edge if its target turns out to be in the same function */
	CALL_EDGE_OTHER,
};

/* A call, a return or a jump out of a function, within a cached path. */
struct call_edge {
	union {
		u32 returns_to;		     /* from a call */
		const struct symbol *extent; /* the function that contains the jump */
	};
	u32 from;
	u32 to; /* NOWHERE for the last block, whose target is in the next path reference */
	u32 instructions; /* from the start of the cached path to the end of @from */
	u8 kind;
};

/* A traced branch is one that takes a bit or a trace event. */
#define MAX_SUMMARY_BRANCHES	   (PATH_BITS + 1)
#define SUMMARY_TRACE_EVENTS_SHIFT 32
#define SUMMARY_BRANCHES_SHIFT	   48

/* What the clocks and the stacks need to know of a cached path. */
struct path_summary {
	/* Instructions, trace events and traced branches, packed so that one addition sums all. */
	u64 totals;
	u16 nr_edges;
	u16 trace_event_branch; /* index of the traced branch that takes a trace event, if any */
	u16 ends[MAX_SUMMARY_BRANCHES]; /* instruction count at the end of each traced branch */
	struct call_edge edges[];
};

/*
 * Room for a view's own data for each path, initially zero. It is stored around the path's summary,
 * so it needs no second lookup and shares the summary's cache lines.
 */
struct path_extras {
	u32 path_size; /* a multiple of 8, at most 64 */
	u32 edge_size; /* likewise */
	/* Optional. All summaries are about to be dropped, with the view's data. */
	void (*forget)(struct path_extras *extras);
};

struct path_summaries {
	struct path_extras *extras;
	u32 *by_ref; /* offsets in @memory; an unknown path gets a summary with no instructions */
	size_t index_size; /* of @by_ref */
	char *memory;
	size_t used;
};

/* @extras may be NULL. */
void summaries_init(struct path_summaries *summaries, const struct flow *flow,
		    struct path_extras *extras);
const struct path_summary *summaries_learn(struct path_summaries *summaries,
					   struct functions *functions, const struct flow *flow,
					   u32 path_ref, enum branch_rules rules);
void summaries_free(struct path_summaries *summaries);

/* Unknown paths share one summary with no instructions, whose extras must stay zero. */
static inline struct path_summary *summary_of(const struct path_summaries *summaries, u32 path_ref)
{
	return (struct path_summary *)(summaries->memory + summaries->by_ref[path_ref]);
}

#define path_extra(summary, type)  ((type *)(summary)-1)
#define edge_extras(summary, type) ((type *)((summary)->edges + (summary)->nr_edges))

static inline u32 summary_instructions(const struct path_summary *summary)
{
	return summary->totals;
}

static inline bool is_call_edge(enum branch_kind kind)
{
	return BIT(kind) & (BIT(BRANCH_CALL) | BIT(BRANCH_RETURN) | BIT(BRANCH_INDIRECT_CALL) |
			    BIT(BRANCH_FAR_CALL) | BIT(BRANCH_FAR_RETURN));
}

static inline bool leaves_extent(struct functions *functions, u32 from, u32 to)
{
	return extent_of(functions, from) != extent_of(functions, to);
}

#endif

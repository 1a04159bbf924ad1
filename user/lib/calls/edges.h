/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the few branches at which the running function may change, in steps and in cached paths. */
#ifndef SPT_LIB_CALLS_EDGES_H
#define SPT_LIB_CALLS_EDGES_H

#include "lib/calls/exits.h"
#include "lib/flow/paths.h"

enum call_edge_kind {
	CALL_EDGE_RETURN,
	CALL_EDGE_CALL,
	CALL_EDGE_JUMP,		 /* out of its function, or out of a part of that */
	CALL_EDGE_INDIRECT_JUMP, /* may turn out to stay in its function */
	CALL_EDGE_OTHER,
};

/* A call, a return or a jump out of a function, within a cached path. */
struct call_edge {
	u32 instructions; /* from the start of the cached path to the end of @from */
	u32 kind : 3;
	u32 from : 29;
	u32 to;		/* NOWHERE for the last block: the next path reference has its target */
	u32 returns_to; /* of a call */
};

/* Each summary begins a cache line, or else the view's data before it does. */
#define SUMMARY_ALIGNMENT 64

#define TOTALS_TRACE_EVENTS_SHIFT 32
#define TOTALS_BRANCHES_SHIFT	  48

/* Enough to number every block that a cached path can have. */
#define EXTENT_BITS 24

/* What the clocks and the stacks need to know of a cached path. With two edges it fills a cache line. */
struct path_summary {
	/*
	 * Its instructions, its trace events, and its branches that take a bit or a trace event,
	 * packed so that one addition sums all. A branch that takes both counts twice.
	 */
	u64 totals;
	u32 path : 30;
	u32 rules : 2;
	/* The instructions up to each branch that takes a bit, and then up to the path's end. */
	u16 ends[PATH_BITS + 1];
	u32 nr_edges : 8;
	u32 extent : EXTENT_BITS;      /* a number for that of its first block */
	u32 nr_with_targets : 8;       /* all edges, or all but the last */
	u32 jump_extent : EXTENT_BITS; /* of its last block, if that is an indirect jump; else 0 */
	struct call_edge edges[];
};

struct path_summaries;

/*
 * Room for a view's own data for each path, initially zero. It is stored around the path's summary,
 * so it needs no second lookup and shares the summary's cache lines.
 */
struct path_extras {
	u32 path_size; /* a multiple of 8, at most 64 */
	u32 edge_size; /* likewise */
	/* Optional. All summaries are about to be dropped, with the view's data. */
	void (*forget)(struct path_extras *extras);
	/* Optional. Fills in the data of a new summary: on any thread, but under the lock. */
	void (*learn)(struct path_extras *extras, struct path_summaries *summaries,
		      struct path_summary *summary, const struct path_steps *path);
};

/*
 * All decoding threads share these, and add to them under the lock. Reading needs no lock, because
 * a summary never moves and is complete before its offset is published.
 */
struct path_summaries {
	const struct flow *flow;
	struct path_extras *extras;
	bool has_edges;
	_Atomic u32 *by_path;	/* offsets in @memory; 0 until the path is known */
	_Atomic u32 most_edges; /* that any path has */
	char *memory;
	size_t size;
	pthread_mutex_t lock;
	_Atomic size_t used;
	/* Not the view's, which belong to its thread and are numbered in the order of the flow. */
	struct functions functions;
	struct table extents; /* the number of each */
};

/* @extras may be NULL. */
void summaries_init(struct path_summaries *summaries, const struct flow *flow,
		    struct path_extras *extras, bool has_edges);
/*
 * Returns the offset of the summary of @path, or 0 if @summaries are full. Only the views' thread may
 * read a file's symbols, so on other threads it also returns 0 for a path in a new file.
 */
u32 summaries_learn(struct path_summaries *summaries, u32 path, enum branch_rules rules,
		    bool may_read_symbols);
void summaries_free(struct path_summaries *summaries);

static inline void summary_expand(const struct flow *flow, const struct path_summary *summary,
				  struct path_steps *expanded)
{
	path_expand(flow, summary->path, summary->rules, expanded);
}

#define path_extra(summary, type)  ((type *)(summary)-1)
#define edge_extras(summary, type) ((type *)((summary)->edges + (summary)->nr_edges))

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

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What each path of calls cost, in bounded memory. A compiler takes millions of paths, and a tree
 * of them would miss the processor's caches at most calls. So a path is named by a 64-bit hash,
 * which is computed from its caller's hash without a lookup, and costs are added in batches so that
 * their entries can be prefetched.
 */
#ifndef SPT_TOOLS_EXPORT_PATH_TABLE_H
#define SPT_TOOLS_EXPORT_PATH_TABLE_H

#include "tools/export/period-table.h"

#define PATH_BUCKETS BIT(21)
#define PATH_BATCH   128
/* Above this many paths the table should be pruned. If it fills up, new paths are dropped. */
#define CROWDED_PATHS 700000

/* A cost of one path, within one process and period. */
struct booking {
	u64 path;
	u64 caller; /* its path, or 0 */
	u64 period;
	u32 process;
	u32 function;
	u64 calls;
	struct usage usage;
};

/* The sums that have been retired. */
struct path {
	u64 calls;
	struct usage total;
	bool is_pinned; /* pruning spares it */
};

struct path_table {
	/* Called with a path's recent sum before it is reset. Returns whether to pin the path. */
	bool (*retire)(struct path_table *table, const struct booking *sum);
	/* By path: the sum for the latest process and period. A booking needs only this cache line. */
	struct booking *recent;
	struct path *paths;
	size_t count;
	u32 *buckets;
	bool has_lost_costs; /* paths were dropped, so some totals may be too low */
	size_t nr_queued;
	struct booking queue[PATH_BATCH];
};

void path_table_init(struct path_table *table);
/* Applies the queued costs. The functions below need an empty queue. */
void path_table_drain(struct path_table *table);
/* NULL if there is no such path. The pointer is valid until the table is pruned. */
struct path *path_table_find(const struct path_table *table, u64 path);
void path_table_retire_all(struct path_table *table);
/* Keeps the pinned paths, and at most @limit others: those with the largest share of @whole. */
void path_table_prune(struct path_table *table, struct usage whole, size_t limit);
void path_table_free(struct path_table *table);

static inline u64 path_of_callee(u64 caller, u32 function)
{
	u64 hash = (caller + function + 1) * GOLDEN_RATIO_64;

	hash = (hash ^ hash >> 32) * GOLDEN_RATIO_64;
	return hash ^ hash >> 32;
}

/* Returns room for a booking, which the caller fills in. */
static inline struct booking *path_table_book(struct path_table *table, u64 path)
{
	if (unlikely(table->nr_queued == PATH_BATCH))
		path_table_drain(table);
	__builtin_prefetch(&table->buckets[path % PATH_BUCKETS]);
	return &table->queue[table->nr_queued++];
}

#endif

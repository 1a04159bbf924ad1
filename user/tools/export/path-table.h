/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What each path of calls cost, in bounded memory. A compiler takes millions of paths, and a tree
 * of them would miss the processor's caches at most calls. So a path is named by a 64-bit hash,
 * which follows from its caller's without any lookup, and costs are booked in batches, whose
 * memory is prefetched.
 */
#ifndef SPT_TOOLS_EXPORT_PATH_TABLE_H
#define SPT_TOOLS_EXPORT_PATH_TABLE_H

#include "tools/export/period-table.h"

#define PATH_BUCKETS BIT(21)
#define PATH_BATCH   128
/* A table with more than this is to be pruned. One that fills up all the same takes no new paths. */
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

struct path {
	struct booking recent; /* the sum of the latest ones that share a process and a period */
	u64 calls;
	struct usage total;
	bool is_pinned; /* pruning spares it */
};

struct path_table {
	/* Takes a path's recent sum before that is begun afresh. Returns whether to pin the path. */
	bool (*retire)(struct path_table *table, const struct booking *sum);
	struct path *paths;
	size_t count;
	u32 *buckets;
	bool has_lost_costs; /* a path that is left may have been pruned before, and be short of some */
	size_t nr_queued;
	struct booking queue[PATH_BATCH];
};

void path_table_init(struct path_table *table);
/* Takes in the queued bookings. The functions below it need an empty queue. */
void path_table_drain(struct path_table *table);
/* NULL if it is not there. It lasts until the table is pruned. */
struct path *path_table_find(const struct path_table *table, u64 path);
void path_table_retire_all(struct path_table *table);
/* Leaves the pinned paths, and no more than @limit others: those with most of @whole. */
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

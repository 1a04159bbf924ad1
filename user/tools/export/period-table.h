/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Costs by function or path, process and period of time. */
#ifndef SPT_TOOLS_EXPORT_PERIOD_TABLE_H
#define SPT_TOOLS_EXPORT_PERIOD_TABLE_H

#include "lib/base/vec.h"

/* Time in a gap counts as neither running nor waiting. */
struct usage {
	u64 instructions;
	u64 running;
	u64 waiting;
};

struct period_key {
	u64 subject; /* the number of a function, or the hash of a path */
	u64 period;  /* the time at which it begins */
	u32 process;
};

struct period_row {
	struct period_key key;
	u64 calls;
	struct usage total;
	struct usage self;
};

/* All zeroes is an empty one. */
struct period_table {
	VEC(struct period_row) rows;
	u32 *buckets;
	size_t nr_buckets;
};

/* Adds the row if need be. Returns its index. */
u32 period_table_find(struct period_table *table, struct period_key key);
/* Adds @row to the one that has its key. */
void period_table_add(struct period_table *table, const struct period_row *row);
/* After keys have been changed: sums the rows that now share one, and drops those without cost. */
void period_table_rebuild(struct period_table *table);
/* Sorts by process, period and subject. Lookups no longer work afterwards. */
void period_table_sort(struct period_table *table);
void period_table_free(struct period_table *table);

static inline bool period_keys_match(const struct period_key *a, const struct period_key *b)
{
	return a->subject == b->subject && a->period == b->period && a->process == b->process;
}

/* Finds or adds the row. The pointer is valid until the next call. */
static inline struct period_row *period_table_row(struct period_table *table, struct period_key key)
{
	u32 index = period_table_find(table, key);

	return &table->rows.items[index];
}

static inline void usage_add(struct usage *sum, struct usage usage)
{
	sum->instructions += usage.instructions;
	sum->running += usage.running;
	sum->waiting += usage.waiting;
}

static inline struct usage usage_since(struct usage now, struct usage then)
{
	return (struct usage){ now.instructions - then.instructions, now.running - then.running,
			       now.waiting - then.waiting };
}

static inline bool usage_is_zero(struct usage usage)
{
	return !(usage.instructions | usage.running | usage.waiting);
}

#define NR_RANKS 65

static inline unsigned int rank_of_share(u64 whole, u64 part)
{
	return part ? __builtin_clzll(part) - __builtin_clzll(whole | part) : NR_RANKS - 1;
}

/* About log2(@whole / @part), for the counter in which @part has its largest share. */
static inline unsigned int usage_rank(struct usage whole, struct usage part)
{
	unsigned int by_time = min(rank_of_share(whole.running, part.running),
				   rank_of_share(whole.waiting, part.waiting));

	return min(by_time, rank_of_share(whole.instructions, part.instructions));
}

/* Returns how many ranks, from 0 up, can be kept without exceeding @limit entries. */
static inline unsigned int ranks_that_fit(const size_t by_rank[NR_RANKS], size_t limit)
{
	unsigned int rank = 0;

	for (; rank < NR_RANKS && by_rank[rank] <= limit; rank++)
		limit -= by_rank[rank];
	return rank;
}

#endif

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "tools/export/path-table.h"

/* A bucket has 1 + the index of a path in these bits, and the top of its hash in the others. */
#define INDEX_MASK   0xfffffU
#define RECENT_SIZE  (INDEX_MASK * sizeof(struct booking))
#define PATHS_SIZE   (INDEX_MASK * sizeof(struct path))
#define BUCKETS_SIZE (PATH_BUCKETS * sizeof(u32))

void path_table_init(struct path_table *table)
{
	table->recent = xreserve(RECENT_SIZE);
	table->paths = xreserve(PATHS_SIZE);
	table->buckets = xreserve(BUCKETS_SIZE);
}

void path_table_free(struct path_table *table)
{
	unreserve(table->recent, RECENT_SIZE);
	unreserve(table->paths, PATHS_SIZE);
	unreserve(table->buckets, BUCKETS_SIZE);
}

static u32 tag_of(u64 path)
{
	return path >> 32 & ~INDEX_MASK;
}

static size_t index_in(u32 bucket)
{
	return (bucket & INDEX_MASK) - 1;
}

static __always_inline u32 *probe(const struct path_table *table, u64 path)
{
	for (u64 i = path;; i++) {
		u32 *bucket = &table->buckets[i % PATH_BUCKETS];

		if (!*bucket || ((*bucket & ~INDEX_MASK) == tag_of(path) &&
				 table->recent[index_in(*bucket)].path == path))
			return bucket;
	}
}

struct path *path_table_find(const struct path_table *table, u64 path)
{
	u32 bucket = *probe(table, path);

	return bucket ? &table->paths[index_in(bucket)] : NULL;
}

static void retire(struct path_table *table, size_t index)
{
	struct booking *recent = &table->recent[index];
	struct path *path = &table->paths[index];

	path->calls += recent->calls;
	usage_add(&path->total, recent->usage);
	if (table->retire(table, recent))
		path->is_pinned = true;
	recent->calls = 0;
	recent->usage = (struct usage){};
}

static __always_inline void take_booking(struct path_table *table, const struct booking *booking)
{
	u32 *bucket = probe(table, booking->path);
	struct booking *recent;

	if (!*bucket && unlikely(table->count == INDEX_MASK)) {
		table->has_lost_costs = true;
		return;
	}
	if (!*bucket) {
		table->recent[table->count] = *booking;
		table->paths[table->count] = (struct path){};
		*bucket = tag_of(booking->path) | ++table->count;
		return;
	}
	recent = &table->recent[index_in(*bucket)];
	if (recent->period != booking->period || recent->process != booking->process) {
		retire(table, index_in(*bucket));
		recent->period = booking->period;
		recent->process = booking->process;
	}
	recent->calls += booking->calls;
	usage_add(&recent->usage, booking->usage);
}

void path_table_drain(struct path_table *table)
{
	const struct booking *end = table->queue + table->nr_queued;

	for (const struct booking *booking = table->queue; booking < end; booking++) {
		u32 index = table->buckets[booking->path % PATH_BUCKETS] & INDEX_MASK;

		__builtin_prefetch(&table->recent[index - !!index]);
	}
	for (const struct booking *booking = table->queue; booking < end; booking++)
		take_booking(table, booking);
	table->nr_queued = 0;
}

void path_table_retire_all(struct path_table *table)
{
	for (size_t i = 0; i < table->count; i++)
		retire(table, i);
}

/* No path costs more than its caller, so those that stay have their callers too. */
void path_table_prune(struct path_table *table, struct usage whole, size_t limit)
{
	size_t by_rank[NR_RANKS] = {}, count = table->count;
	__autofree u8 *ranks = xcalloc(count + 1, 1);
	unsigned int cut;

	for (size_t i = 0; i < count; i++) {
		struct usage total = table->paths[i].total;

		usage_add(&total, table->recent[i].usage);
		by_rank[ranks[i] = usage_rank(whole, total)]++;
	}
	cut = ranks_that_fit(by_rank, limit);
	if (cut == NR_RANKS)
		return;
	memset(table->buckets, 0, BUCKETS_SIZE);
	table->count = 0;
	for (size_t i = 0; i < count; i++) {
		struct path *path = &table->paths[i];

		if (ranks[i] >= cut && !path->is_pinned)
			retire(table, i);
		if (ranks[i] >= cut && !path->is_pinned)
			continue;
		table->recent[table->count] = table->recent[i];
		table->paths[table->count++] = *path;
	}
	for (size_t i = 0; i < table->count; i++) {
		u64 path = table->recent[i].path;

		*probe(table, path) = tag_of(path) | (i + 1);
	}
}

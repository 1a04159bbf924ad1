// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/export/period-table.h"

#define FIRST_BUCKETS 1024

/* A bucket has 1 + the index of a row in these bits, and some of its hash in the others. */
static u32 index_mask(const struct period_table *table)
{
	return table->nr_buckets - 1;
}

/* Sets @tag to what the key's bucket has above the index. */
static u32 *probe(const struct period_table *table, const struct period_key *key, u32 *tag)
{
	u64 hash = (key->subject << 20 ^ key->process) * GOLDEN_RATIO_64;
	u32 mask = index_mask(table);

	hash = (hash ^ hash >> 32 ^ key->period) * GOLDEN_RATIO_64;
	*tag = hash >> 8 & ~mask;
	for (size_t i = hash >> (64 - __builtin_ctzll(table->nr_buckets));; i++) {
		u32 *bucket = &table->buckets[i & mask];

		if (!*bucket ||
		    ((*bucket & ~mask) == *tag &&
		     period_keys_match(&table->rows.items[(*bucket & mask) - 1].key, key)))
			return bucket;
	}
}

static void clear_buckets(struct period_table *table, size_t count)
{
	free(table->buckets);
	table->nr_buckets = count ?: FIRST_BUCKETS;
	table->buckets = xcalloc(table->nr_buckets, sizeof(*table->buckets));
}

u32 period_table_find(struct period_table *table, struct period_key key)
{
	u32 *bucket, tag;

	if (2 * table->rows.count >= table->nr_buckets) {
		clear_buckets(table, 2 * table->nr_buckets);
		for (size_t i = 0; i < table->rows.count; i++) {
			bucket = probe(table, &table->rows.items[i].key, &tag);
			*bucket = tag | (i + 1);
		}
	}
	bucket = probe(table, &key, &tag);
	if (!*bucket) {
		*vec_push(&table->rows) = (struct period_row){ .key = key };
		*bucket = tag | table->rows.count;
	}
	return (*bucket & index_mask(table)) - 1;
}

void period_table_add(struct period_table *table, const struct period_row *row)
{
	struct period_row *sum;

	if (!row->calls && usage_is_zero(row->total) && usage_is_zero(row->self))
		return;
	sum = period_table_row(table, row->key);
	sum->calls += row->calls;
	usage_add(&sum->total, row->total);
	usage_add(&sum->self, row->self);
}

/* The rows only move towards the front, so this needs no second vector. */
void period_table_rebuild(struct period_table *table)
{
	size_t count = table->rows.count;

	clear_buckets(table, table->nr_buckets);
	table->rows.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct period_row row = table->rows.items[i];

		period_table_add(table, &row);
	}
}

static int order_rows(const void *left, const void *right)
{
	const struct period_key *a = left, *b = right;

	return compare(a->process, b->process)	     ?:
		       compare(a->period, b->period) ?:
						       compare(a->subject, b->subject);
}

void period_table_sort(struct period_table *table)
{
	vec_sort(&table->rows, order_rows);
}

void period_table_free(struct period_table *table)
{
	vec_free(&table->rows);
	free(table->buckets);
}

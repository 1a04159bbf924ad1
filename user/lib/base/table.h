/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A hash table from byte strings to pointers. All zeroes is an empty one. */
#ifndef SPT_LIB_BASE_TABLE_H
#define SPT_LIB_BASE_TABLE_H

#include "lib/base/util.h"

struct table_entry {
	void *key; /* a copy; NULL in a free entry */
	u32 key_size;
	u32 hash; /* spares most loads of other keys */
	void *value;
};

struct table {
	struct table_entry *entries;
	size_t capacity;
	size_t count;
};

#define table_for_each(entry, table)                                         \
	for (struct table_entry *entry = (table)->entries;                   \
	     entry && entry < (table)->entries + (table)->capacity; entry++) \
		if (entry->value)

u64 hash_bytes(const void *bytes, size_t size);

/* Where the key's value is kept, NULL at first. Valid until the next key is added. */
void **table_slot(struct table *table, const void *key, size_t key_size);
void *table_get(const struct table *table, const void *key, size_t key_size);
/* The key's value, which at first is @size zeroed bytes from the heap. */
void *table_record(struct table *table, const void *key, size_t key_size, size_t size);
/* For a table that serves as a set. Returns whether the key is new. */
bool table_add(struct table *table, const void *key, size_t key_size);
/* @free_value may be NULL. */
void table_free(struct table *table, void (*free_value)(void *));

static inline void table_free_keys(struct table *table)
{
	table_free(table, NULL);
}

/* For a local table that does not own its values. */
#define __autotable __cleanup(table_free_keys)

#endif

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/table.h"

#define FNV_BASIS      0xcbf29ce484222325ULL
#define FNV_PRIME      0x100000001b3ULL
#define FIRST_CAPACITY 16

u64 hash_bytes(const void *bytes, size_t size)
{
	u64 hash = FNV_BASIS;

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const u8 *)bytes)[i]) * FNV_PRIME;
	return hash ^ hash >> 32;
}

static struct table_entry *probe(const struct table *table, const void *key, size_t key_size,
				 u32 hash)
{
	for (size_t i = hash;; i++) {
		struct table_entry *entry = &table->entries[i & (table->capacity - 1)];

		if (!entry->key || (entry->hash == hash && entry->key_size == key_size &&
				    !memcmp(entry->key, key, key_size)))
			return entry;
	}
}

static void grow(struct table *table)
{
	struct table old = *table;

	table->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
	table->entries = xcalloc(table->capacity, sizeof(*table->entries));
	for (size_t i = 0; i < old.capacity; i++) {
		const struct table_entry *entry = &old.entries[i];

		if (entry->key)
			*probe(table, entry->key, entry->key_size, entry->hash) = *entry;
	}
	free(old.entries);
}

void **table_slot(struct table *table, const void *key, size_t key_size)
{
	u32 hash = hash_bytes(key, key_size);
	struct table_entry *entry = table->capacity ? probe(table, key, key_size, hash) : NULL;

	if (entry && entry->key)
		return &entry->value;
	if (2 * ++table->count > table->capacity)
		grow(table);
	entry = probe(table, key, key_size, hash);
	entry->hash = hash;
	entry->key = memcpy(xcalloc(key_size, 1), key, key_size);
	entry->key_size = key_size;
	return &entry->value;
}

void *table_get(const struct table *table, const void *key, size_t key_size)
{
	return table->capacity ? probe(table, key, key_size, hash_bytes(key, key_size))->value :
				 NULL;
}

void *table_record(struct table *table, const void *key, size_t key_size, size_t size)
{
	void **slot = table_slot(table, key, key_size);

	return *slot = *slot ?: xcalloc(1, size);
}

bool table_add(struct table *table, const void *key, size_t key_size)
{
	void **slot = table_slot(table, key, key_size);
	bool is_new = !*slot;

	*slot = table;
	return is_new;
}

void table_free(struct table *table, void (*free_value)(void *))
{
	for (size_t i = 0; i < table->capacity; i++) {
		if (free_value && table->entries[i].value)
			free_value(table->entries[i].value);
		free(table->entries[i].key);
	}
	free(table->entries);
	*table = (struct table){};
}

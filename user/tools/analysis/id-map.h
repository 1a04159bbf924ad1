/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A hash table from a pair of numbers to a number, for loops in which lib/base/table.h would be
 * too slow. All zeroes is an empty one.
 */
#ifndef SPT_TOOLS_ANALYSIS_ID_MAP_H
#define SPT_TOOLS_ANALYSIS_ID_MAP_H

#include "lib/base/alloc.h"

struct id_entry {
	u32 first; /* 0 in a free entry */
	u32 second;
	u64 value;
};

struct id_map {
	struct id_entry *entries;
	size_t capacity;
	size_t count;
};

u64 *id_map_add(struct id_map *map, u32 first, u32 second);

static inline struct id_entry *id_map_probe(const struct id_map *map, u32 first, u32 second)
{
	for (size_t i = ((u64)first << 32 | second) * GOLDEN_RATIO_64 >>
			(64 - __builtin_ctzll(map->capacity));
	     ; i++) {
		struct id_entry *entry = &map->entries[i & (map->capacity - 1)];

		if ((entry->first == first && entry->second == second) || !entry->first)
			return entry;
	}
}

/*
 * Returns the key's value, which is 0 for a new key. The pointer is valid until the next key is
 * added. @first must not be 0.
 */
static inline u64 *id_map_slot(struct id_map *map, u32 first, u32 second)
{
	struct id_entry *entry = likely(map->capacity) ? id_map_probe(map, first, second) : NULL;

	return likely(entry && entry->first) ? &entry->value : id_map_add(map, first, second);
}

static inline void id_map_free(struct id_map *map)
{
	free(map->entries);
	*map = (struct id_map){};
}

#endif

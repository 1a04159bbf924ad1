// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/id-map.h"

#define FIRST_CAPACITY 256

static void grow(struct id_map *map)
{
	struct id_map old = *map;

	map->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
	map->entries = xcalloc(map->capacity, sizeof(*map->entries));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.entries[i].first)
			*id_map_probe(map, old.entries[i].first, old.entries[i].second) =
				old.entries[i];
	free(old.entries);
}

u64 *id_map_add(struct id_map *map, u32 first, u32 second)
{
	struct id_entry *entry;

	if (2 * ++map->count > map->capacity)
		grow(map);
	entry = id_map_probe(map, first, second);
	*entry = (struct id_entry){ first, second, 0 };
	return &entry->value;
}

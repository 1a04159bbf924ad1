/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the range that holds an address. All zeroes is an empty map. */
#ifndef SPT_LIB_BASE_ADDRESS_MAP_H
#define SPT_LIB_BASE_ADDRESS_MAP_H

#include "lib/base/vec.h"

struct map_range {
	u64 start;
	u64 end;
	size_t value;
};

struct address_map {
	VEC(struct map_range) ranges;
};

void address_map_add(struct address_map *map, u64 start, u64 end, size_t value);
/* Call after adding and before finding. Where ranges overlap, the highest value wins. */
void address_map_sort(struct address_map *map);
const struct map_range *address_map_find(const struct address_map *map, u64 address);

#endif

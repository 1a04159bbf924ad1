/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the range that holds an address. All zeroes is an empty map. */
#ifndef SPT_BASE_ADDRESS_MAP_H
#define SPT_BASE_ADDRESS_MAP_H

#include "base/vec.h"

struct address_range {
	u64 start;
	u64 end;
	size_t value;
	size_t outer; /* 1 + the index of the last earlier range that ends later; 0 if none does */
};

/* Ranges that may overlap. Of those that hold an address, the one that starts last counts. */
struct address_map {
	VEC(struct address_range) ranges;
};

void address_map_add(struct address_map *map, u64 start, u64 end, size_t value);
/* Comes between adding and finding. Of ranges with one start, the highest value counts. */
void address_map_sort(struct address_map *map);
const struct address_range *address_map_find(const struct address_map *map, u64 address);

#endif

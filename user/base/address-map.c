// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/address-map.h"

void address_map_add(struct address_map *map, u64 start, u64 end, size_t value)
{
	if (start >= end)
		return;
	if (map->ranges.count && vec_last(&map->ranges)->value == value &&
	    vec_last(&map->ranges)->end == start)
		vec_last(&map->ranges)->end = end;
	else
		*vec_push(&map->ranges) = (struct address_range){ start, end, value, 0 };
}

static int order_ranges(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;

	return compare(a->start, b->start) ?: compare(a->value, b->value);
}

/* Among the first @count ranges, 1 + the index of the last that ends after @address; or 0. */
static size_t last_ending_after(const struct address_map *map, size_t count, u64 address)
{
	while (count && map->ranges.items[count - 1].end <= address)
		count = map->ranges.items[count - 1].outer;
	return count;
}

void address_map_sort(struct address_map *map)
{
	vec_sort(&map->ranges, order_ranges);
	vec_for_each(range, &map->ranges)
		range->outer = last_ending_after(map, range - map->ranges.items, range->end);
}

const struct address_range *address_map_find(const struct address_map *map, u64 address)
{
	size_t count = vec_partition_point(&map->ranges, range, range->start <= address);

	count = last_ending_after(map, count, address);
	return count ? &map->ranges.items[count - 1] : NULL;
}

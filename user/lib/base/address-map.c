// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/address-map.h"
#include "lib/base/heap.h"

void address_map_add(struct address_map *map, u64 start, u64 end, size_t value)
{
	if (start >= end)
		return;
	if (map->ranges.count && vec_last(&map->ranges)->value == value &&
	    vec_last(&map->ranges)->end == start)
		vec_last(&map->ranges)->end = end;
	else
		*vec_push(&map->ranges) = (struct map_range){ start, end, value };
}

static bool is_sorted_and_disjoint(const struct address_map *map)
{
	for (size_t i = 1; i < map->ranges.count; i++)
		if (map->ranges.items[i].start < map->ranges.items[i - 1].end)
			return false;
	return true;
}

void address_map_sort(struct address_map *map)
{
	const struct map_range *ranges = map->ranges.items;
	struct address_map disjoint = {};
	struct heap started = {}; /* the highest value first */
	size_t next = 0, count = map->ranges.count;

	if (is_sorted_and_disjoint(map))
		return;
	vec_sort_by(&map->ranges, start);
	for (u64 at = 0; next < count || heap_first(&started);) {
		u64 end = next < count ? ranges[next].start : U64_MAX;
		const struct map_range *top =
			heap_first(&started) ? &ranges[heap_first(&started)->index] : NULL;

		if (top && top->end <= at) {
			heap_pop(&started);
		} else if (top && at < end) {
			end = min(end, top->end);
			address_map_add(&disjoint, at, end, top->value);
			at = end;
		} else {
			at = end;
			heap_push(&started, U64_MAX - ranges[next].value, next);
			next++;
		}
	}
	vec_free(&started.entries);
	vec_free(&map->ranges);
	*map = disjoint;
}

const struct map_range *address_map_find(const struct address_map *map, u64 address)
{
	size_t index = vec_partition_point(&map->ranges, range, range->end <= address);

	if (index == map->ranges.count || map->ranges.items[index].start > address)
		return NULL;
	return &map->ranges.items[index];
}

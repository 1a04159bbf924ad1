// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "image/space.h"

/* Whether the two are parts of one mapping of one file. */
static bool same_code(const struct mapping *a, const struct mapping *b)
{
	if (!a->file)
		return !b->file && !strcmp(a->path, b->path);
	return a->file == b->file && a->start - a->offset == b->start - b->offset;
}

static size_t first_ending_after(const struct space *space, u64 address)
{
	return vec_partition_point(&space->mappings, item, item->end <= address);
}

bool space_conflicts(const struct space *space, const struct mapping *mapping)
{
	for (size_t i = first_ending_after(space, mapping->start); i < space->mappings.count; i++) {
		const struct mapping *old = &space->mappings.items[i];

		if (old->start >= mapping->end)
			break;
		if (!same_code(old, mapping))
			return true;
	}
	return false;
}

static void move_start(struct mapping *mapping, u64 start)
{
	mapping->offset += start - mapping->start;
	mapping->start = start;
}

void space_map(struct space *space, struct mapping mapping)
{
	/* Neighbours that only touch it are included, so that they can be joined. */
	size_t first = vec_partition_point(&space->mappings, item, item->end < mapping.start);
	size_t end = vec_partition_point(&space->mappings, item, item->start <= mapping.end);
	struct mapping parts[3], left = mapping, right = mapping, *items;
	size_t count = 0;

	if (first < end) {
		left = space->mappings.items[first];
		right = space->mappings.items[end - 1];
	}
	if (left.start < mapping.start && same_code(&left, &mapping))
		move_start(&mapping, left.start);
	if (right.end > mapping.end && same_code(&right, &mapping))
		mapping.end = right.end;

	left.end = mapping.start;
	if (left.start < left.end)
		parts[count++] = left;
	parts[count++] = mapping;
	move_start(&right, mapping.end);
	if (right.start < right.end)
		parts[count++] = right;

	vec_reserve(&space->mappings, space->mappings.count + count);
	items = space->mappings.items;
	memmove(items + first + count, items + end, (space->mappings.count - end) * sizeof(*items));
	memcpy(items + first, parts, count * sizeof(*items));
	space->mappings.count += count - (end - first);
}

const struct mapping *space_find(const struct space *space, u64 address)
{
	size_t index = first_ending_after(space, address);

	if (index == space->mappings.count || space->mappings.items[index].start > address)
		return NULL;
	return &space->mappings.items[index];
}

static bool have_same_bytes(const struct mapping *a, const struct mapping *b)
{
	u64 start = max(a->start, b->start);
	u64 end = min(a->start + a->region->size, b->start + b->region->size);

	return start >= end ||
	       !memcmp(a->file->bytes.data + a->offset + (start - a->start),
		       b->file->bytes.data + b->offset + (start - b->start), end - start);
}

const struct mapping *space_find_other_code(const struct space *space,
					    const struct mapping *mapping)
{
	vec_for_each(other, &space->mappings)
		if (mapping->region && other->region && !have_same_bytes(mapping, other))
			return other;
	return NULL;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/image/space.h"

/* Whether the two are parts of one mapping of one file. */
static bool same_code(const struct mapping *a, const struct mapping *b)
{
	if (!a->file)
		return !b->file && !strcmp(a->path, b->path);
	return a->file == b->file && a->start - a->offset == b->start - b->offset;
}

u32 mapping_known_size(const struct mapping *mapping)
{
	const struct code_file *file = mapping->file;
	u64 size = min(mapping->end - mapping->start, (u64)U32_MAX);

	if (!file || mapping->offset >= file->bytes.size)
		return 0;
	return min(size, file->bytes.size - mapping->offset);
}

void space_copy(struct space *space, const struct space *original)
{
	space->mappings = tree_copy(&original->mappings);
	space->starts = tree_copy(&original->starts);
	space->compiled = original->compiled;
	space->compiler = original->compiler;
}

void space_free(struct space *space)
{
	tree_free(&space->mappings);
	tree_free(&space->starts);
}

const struct mapping *space_from(const struct space *space, u64 address)
{
	return tree_from(&space->mappings, address);
}

const struct mapping *space_changed_from(const struct space *space, const struct space *original,
					 u64 address)
{
	return tree_unshared_from(&space->mappings, &original->mappings, address);
}

const struct mapping *space_find(const struct space *space, u64 address)
{
	const struct mapping *mapping = space_from(space, address);

	return mapping && mapping->start <= address ? mapping : NULL;
}

bool space_locate(const struct space *space, u32 region, u64 *start)
{
	const u64 *last_start = tree_from(&space->starts, region);
	const struct mapping *mapping = last_start ? space_find(space, *last_start) : NULL;

	if (!mapping || !mapping->region || mapping->region->id != region)
		return false;
	*start = mapping->start;
	return true;
}

#define for_each_overlap(other, space, mapping)                                 \
	for (const struct mapping *other = space_from(space, (mapping)->start); \
	     other && other->start < (mapping)->end; other = space_from(space, other->end))

bool space_conflicts(const struct space *space, const struct mapping *mapping)
{
	for_each_overlap(old, space, mapping)
		if (!same_code(old, mapping))
			return true;
	return false;
}

static void move_start(struct mapping *mapping, u64 start)
{
	mapping->offset += start - mapping->start;
	mapping->start = start;
}

static void put(struct space *space, struct mapping mapping, const struct region *region)
{
	mapping.region = region;
	tree_replace(&space->mappings, mapping.start, mapping.end - 1, &mapping, sizeof(mapping));
}

void space_map(struct space *space, struct mapping mapping)
{
	/* Neighbours that only touch it are included, so that they can be joined. */
	struct mapping left = *(space_find(space, mapping.start - 1) ?: &mapping);
	struct mapping right = *(space_find(space, mapping.end) ?: &mapping);

	if (same_code(&left, &mapping))
		move_start(&mapping, left.start);
	if (same_code(&right, &mapping))
		mapping.end = right.end;
	put(space, mapping, NULL);

	if (left.start < mapping.start && left.end > mapping.start) {
		left.end = mapping.start;
		put(space, left, NULL);
	}
	if (right.start < mapping.end && right.end > mapping.end) {
		move_start(&right, mapping.end);
		put(space, right, NULL);
	}
}

void space_set_region(struct space *space, const struct mapping *mapping,
		      const struct region *region)
{
	tree_replace(&space->starts, region->id, region->id, &mapping->start, sizeof(u64));
	put(space, *mapping, region);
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
	for_each_overlap(other, space, mapping)
		if (mapping->region && other->region && !have_same_bytes(mapping, other))
			return other;
	return NULL;
}

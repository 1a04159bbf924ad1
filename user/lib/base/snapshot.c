// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/snapshot.h"

/* The layout of every VEC. */
struct any_vec {
	void *items;
	size_t count;
	size_t capacity;
};

static void add_part(struct snapshot *snapshot, struct snapshot_part part, const void *bytes)
{
	*vec_push(&snapshot->parts) = part;
	vec_append(&snapshot->bytes, bytes, part.size);
}

void snapshot_add_bytes(struct snapshot *snapshot, void *object, size_t size)
{
	add_part(snapshot, (struct snapshot_part){ object, size, 0 }, object);
}

void snapshot_add_items(struct snapshot *snapshot, void *vec, size_t item_size)
{
	struct any_vec copy;

	memcpy(&copy, vec, sizeof(copy));
	add_part(snapshot, (struct snapshot_part){ vec, copy.count * item_size, item_size },
		 copy.items);
}

/* Restores a vector's items into its current allocation, which grows if necessary. */
static struct any_vec refill(const struct snapshot_part *part, const u8 *bytes)
{
	struct any_vec vec;

	memcpy(&vec, part->object, sizeof(vec));
	vec.count = part->size / part->item_size;
	if (vec.count > vec.capacity) {
		vec.capacity = vec.count;
		vec.items = xreallocarray(vec.items, vec.count, part->item_size);
	}
	if (part->size)
		memcpy(vec.items, bytes, part->size);
	return vec;
}

void snapshot_restore(const struct snapshot *snapshot)
{
	__autofree struct any_vec *vecs = xcalloc(snapshot->parts.count, sizeof(*vecs));
	const struct snapshot_part *parts = snapshot->parts.items;
	size_t count = snapshot->parts.count;

	/* Restoring an object overwrites its vectors with stale pointers, so those are set last. */
	for (size_t i = 0, offset = 0; i < count; offset += parts[i++].size)
		if (parts[i].item_size)
			vecs[i] = refill(&parts[i], snapshot->bytes.items + offset);
	for (size_t i = 0, offset = 0; i < count; offset += parts[i++].size)
		if (!parts[i].item_size && parts[i].size)
			memcpy(parts[i].object, snapshot->bytes.items + offset, parts[i].size);
	for (size_t i = 0; i < count; i++)
		if (parts[i].item_size)
			memcpy(parts[i].object, &vecs[i], sizeof(vecs[i]));
}

void snapshot_free(struct snapshot *snapshot)
{
	vec_free(&snapshot->parts);
	vec_free(&snapshot->bytes);
}

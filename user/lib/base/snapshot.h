/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The contents of some objects at one moment, which can be put back later, and more than once.
 * The objects must stay where they are, so that the pointers between them need no translation.
 */
#ifndef SPT_LIB_BASE_SNAPSHOT_H
#define SPT_LIB_BASE_SNAPSHOT_H

#include "lib/base/vec.h"

struct snapshot_part {
	void *object;
	size_t size;
	size_t item_size; /* if the object is a VEC; else 0 */
};

/* All zeroes is an empty one. */
struct snapshot {
	VEC(struct snapshot_part) parts;
	VEC(u8) bytes; /* of each part in turn */
};

void snapshot_add_bytes(struct snapshot *snapshot, void *object, size_t size);
void snapshot_add_items(struct snapshot *snapshot, void *vec, size_t item_size);
void snapshot_restore(const struct snapshot *snapshot);
void snapshot_free(struct snapshot *snapshot);

/* Each VEC within the object must be added too. */
#define snapshot_add(snapshot, object) \
	snapshot_add_bytes(snapshot, object, sizeof(typeof(*(object))))
#define snapshot_add_vec(snapshot, vec) \
	snapshot_add_items(snapshot, vec, sizeof(typeof(*(vec)->items)))

static inline size_t snapshot_size(const struct snapshot *snapshot)
{
	return snapshot->bytes.count + snapshot->parts.count * sizeof(struct snapshot_part);
}

#endif

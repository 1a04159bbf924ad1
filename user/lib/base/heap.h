/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A priority queue that yields the earliest time first, and of equal times the lowest index. */
#ifndef SPT_LIB_BASE_HEAP_H
#define SPT_LIB_BASE_HEAP_H

#include "lib/base/vec.h"

struct heap_entry {
	u64 time;
	size_t index;
};

struct heap {
	VEC(struct heap_entry) entries;
};

static inline bool heap_before(struct heap_entry a, struct heap_entry b)
{
	return a.time != b.time ? a.time < b.time : a.index < b.index;
}

/* NULL if the heap is empty. */
static inline const struct heap_entry *heap_first(const struct heap *heap)
{
	return heap->entries.count ? heap->entries.items : NULL;
}

void heap_push(struct heap *heap, u64 time, size_t index);
struct heap_entry heap_pop(struct heap *heap);

#endif

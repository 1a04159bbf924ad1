// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/heap.h"

void heap_push(struct heap *heap, u64 time, size_t index)
{
	struct heap_entry entry = { time, index }, *items;
	size_t at = heap->entries.count;

	*vec_push(&heap->entries) = entry;
	items = heap->entries.items;
	for (; at && heap_before(entry, items[(at - 1) / 2]); at = (at - 1) / 2)
		items[at] = items[(at - 1) / 2];
	items[at] = entry;
}

struct heap_entry heap_pop(struct heap *heap)
{
	struct heap_entry *items = heap->entries.items;
	size_t count = --heap->entries.count, at = 0, child;
	struct heap_entry first = items[0], last = items[count];

	for (; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap_before(items[child + 1], items[child]);
		if (!heap_before(items[child], last))
			break;
		items[at] = items[child];
	}
	items[at] = last;
	return first;
}

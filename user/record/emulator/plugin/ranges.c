// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/plugin/guest.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

/* Ranges that overlap compare as equal. */
static int compare_ranges(const void *left, const void *right)
{
	const struct address_range *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

void *ranges_find(void *const *tree, uint64_t address)
{
	void **node = tfind(&(struct address_range){ address, address + 1 }, tree, compare_ranges);

	return node ? *node : NULL;
}

void *ranges_add(void **tree, const void *item, size_t size)
{
	void *copy = malloc(size);

	if (!copy || !tsearch(memcpy(copy, item, size), tree, compare_ranges))
		abort();
	return copy;
}

void ranges_remove(void **tree, struct address_range range)
{
	for (void **node; (node = tfind(&range, tree, compare_ranges));) {
		void *item = *node;

		tdelete(item, tree, compare_ranges);
		free(item);
	}
}

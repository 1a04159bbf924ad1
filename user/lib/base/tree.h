/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * An ordered map from numbers to small values. All zeroes is an empty one. A copy shares all its
 * memory with the original, and a change to either costs only the logarithm of the size.
 */
#ifndef SPT_LIB_BASE_TREE_H
#define SPT_LIB_BASE_TREE_H

#include "lib/base/util.h"

struct tree {
	struct tree_node *root;
};

struct tree tree_copy(const struct tree *tree);
void tree_free(struct tree *tree);

/* Removes the keys from @first to @last, and gives @last a copy of @value. */
void tree_replace(struct tree *tree, u64 first, u64 last, const void *value, size_t size);
/* The value of the lowest key that is at least @key, or NULL. Valid until @tree changes. */
const void *tree_from(const struct tree *tree, u64 key);
/* The same, but it passes quickly over the values that @tree still shares with @other. */
const void *tree_unshared_from(const struct tree *tree, const struct tree *other, u64 key);

#endif

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A treap with reference-counted nodes. A shared node is copied before it is changed. */
#include <string.h>

#include "lib/base/alloc.h"
#include "lib/base/table.h"
#include "lib/base/tree.h"

struct tree_node {
	u64 key;
	struct tree_node *low, *high;
	size_t owners;
	u32 priority; /* no lower than those of its children */
	u32 size;
	u64 value[];
};

static struct tree_node *hold(struct tree_node *node)
{
	if (node)
		node->owners++;
	return node;
}

/* NOLINTNEXTLINE(misc-no-recursion): the depth is logarithmic */
static void release(struct tree_node *node)
{
	if (!node || --node->owners)
		return;
	release(node->low);
	release(node->high);
	free(node);
}

/* Takes a reference to @node, and returns a node that may be changed: @node itself or a copy. */
static struct tree_node *unshare(struct tree_node *node)
{
	size_t size = sizeof(*node) + node->size;

	if (node->owners == 1)
		return node;
	node->owners--;
	node = xmemdup(node, size, size);
	node->owners = 1;
	hold(node->low);
	hold(node->high);
	return node;
}

/* Leaves the keys up to @last in *@low, and returns the others. */
static struct tree_node *split(struct tree_node **low, u64 last)
{
	struct tree_node *node = *low, *others, **high = &others;

	while (node) {
		node = unshare(node);
		if (node->key <= last) {
			*low = node;
			low = &node->high;
			node = node->high;
		} else {
			*high = node;
			high = &node->low;
			node = node->low;
		}
	}
	*low = *high = NULL;
	return others;
}

static struct tree_node *join(struct tree_node *low, struct tree_node *high)
{
	struct tree_node *root, **link = &root;

	while (low && high) {
		if (low->priority > high->priority) {
			*link = low = unshare(low);
			link = &low->high;
			low = low->high;
		} else {
			*link = high = unshare(high);
			link = &high->low;
			high = high->low;
		}
	}
	*link = low ?: high;
	return root;
}

struct tree tree_copy(const struct tree *tree)
{
	return (struct tree){ hold(tree->root) };
}

void tree_free(struct tree *tree)
{
	release(tree->root);
	tree->root = NULL;
}

void tree_replace(struct tree *tree, u64 first, u64 last, const void *value, size_t size)
{
	struct tree_node *node = xcalloc(1, sizeof(*node) + size), *high = split(&tree->root, last);
	/* Hashing the node's address too keeps any sequence of keys from making the tree deep. */
	u64 seed[] = { last, (size_t)node };

	*node = (struct tree_node){ last, NULL, NULL, 1, hash_bytes(seed, sizeof(seed)), size };
	memcpy(node->value, value, size);
	if (first)
		release(split(&tree->root, first - 1));
	else
		tree_free(tree);
	tree->root = join(join(tree->root, node), high);
}

static const struct tree_node *node_from(const struct tree_node *node, u64 key)
{
	const struct tree_node *found = NULL;

	for (; node; node = node->key < key ? node->high : node->low)
		if (node->key >= key)
			found = node;
	return found;
}

const void *tree_from(const struct tree *tree, u64 key)
{
	const struct tree_node *node = node_from(tree->root, key);

	return node ? node->value : NULL;
}

const void *tree_unshared_from(const struct tree *tree, const struct tree *other, u64 key)
{
	const struct tree_node *node = tree->root, *found = NULL;

	/* All that is below a shared node is shared. */
	for (; node && node != node_from(other->root, node->key);
	     node = node->key < key ? node->high : node->low)
		if (node->key >= key)
			found = node;
	return found ? found->value : NULL;
}

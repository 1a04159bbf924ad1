/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Writes a tree as folded stacks, and merges its lightest paths until they fit the size limit. */
#ifndef SPT_TOOLS_EXPORT_FOLDED_LINES_H
#define SPT_TOOLS_EXPORT_FOLDED_LINES_H

#include "tools/export/export.h"

struct folded_node {
	const char *name; /* NULL in the root, and where paths have been merged already */
	u32 depth;	  /* 0 in the root */
	u32 gaps;	  /* a bit for each cause */
	u64 weight;
	/* Sums over the node's subtree, filled in by folded_write(). */
	u64 total;
	size_t count;
	u32 all_gaps;
};

struct folded_tree {
	VEC(struct folded_node) nodes; /* in preorder */
};

/* Frees @tree. */
void folded_write(struct folded_tree *tree, const struct export_options *options);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Each distinct path of calls, with what it cost. It grows with the paths, not with the trace. */
#ifndef SPT_TOOLS_ANALYSIS_CALL_TREE_H
#define SPT_TOOLS_ANALYSIS_CALL_TREE_H

#include "lib/stack/stack.h"

struct call_node {
	const struct function *function; /* NULL in the root, and in a thread's node */
	const struct thread *thread;	 /* in a thread's node only */
	struct call_node *parent;
	/* The children are a list: the costliest first after call_tree_sort(). */
	struct call_node *child;
	struct call_node *sibling;
	struct call_node *recent; /* the child that was entered last */
	u32 depth;		  /* 0 in the root */
	u64 calls;
	struct cost self;
	struct cost total;
};

/* All zeroes to begin with, but for by_thread. */
struct call_tree {
	bool by_thread; /* the root's children are threads; else all share their paths */
	struct call_node root;
	struct table nodes;
};

/* Makes it if need be. @identity is a function, or what stands for a thread. */
struct call_node *call_tree_child(struct call_tree *tree, struct call_node *parent,
				  const void *identity);
/* For a stack view's enter and leave. They use stack->data, and return the top frame's node. */
struct call_node *call_tree_enter(struct call_tree *tree, struct call_stack *stack);
struct call_node *call_tree_leave(struct call_tree *tree, struct call_stack *stack);

void call_tree_sort(struct call_tree *tree, bool by_time);
/* Walks each node before its children, from the root on; NULL at the end. Needs no recursion. */
struct call_node *call_tree_next(const struct call_node *node, bool skip_children);
void call_tree_free(struct call_tree *tree);

#endif

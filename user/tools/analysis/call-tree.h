/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Each distinct path of calls, with what it cost. It grows with the paths, not with the trace. */
#ifndef SPT_TOOLS_ANALYSIS_CALL_TREE_H
#define SPT_TOOLS_ANALYSIS_CALL_TREE_H

#include "lib/stack/paired-calls.h"

#define MAX_BOUNDED_NODES 800000

struct call_node {
	const struct function *function; /* NULL in the root, and in a thread's node */
	const struct thread *thread;	 /* in a thread's node only */
	struct call_node *parent;
	/* The children are a list: the costliest first after call_tree_sort(). */
	struct call_node *child;
	struct call_node *sibling;
	struct call_node *recent; /* the child that was entered last */
	/* With the parent, its key in the tree's hash table. */
	const void *identity;
	struct call_node *next_in_bucket;
	u32 depth;	    /* 0 in the root */
	bool is_pinned;	    /* see call_tree_pin() */
	bool is_open;	    /* during merging: it is on a call stack */
	bool lacks_callees; /* it may have made calls that have no node */
	u64 calls;
	struct cost self;
	struct cost total;
};

/* Zero-initialise it, and set by_thread if wanted. */
struct call_tree {
	bool by_thread; /* the root's children are threads; else all share their paths */

	struct call_node root;
	struct call_node **buckets;
	size_t nr_buckets; /* a power of two */
	size_t count;
	size_t nr_survivors;		 /* nodes left after the last merge */
	VEC(struct call_node *) callers; /* by depth, within call_tree_add_call() */
};

/* The placeholder function of a node that sums up the merged children of its parent. */
extern const struct function merged_paths;

/* Finds or creates the child. @identity is a function, or a pointer that identifies a thread. */
struct call_node *call_tree_child(struct call_tree *tree, struct call_node *parent,
				  const void *identity);
/* For a stack view's enter and leave. They use stack->data, and return the top frame's node. */
struct call_node *call_tree_enter(struct call_tree *tree, struct call_stack *stack);
struct call_node *call_tree_leave(struct call_tree *tree, struct call_stack *stack);

/*
 * For a stack view's takes_call. If there is a @watch, it is told of each new node, and only pinned
 * nodes get their callees. Without one, the functions' own instructions stay exact.
 */
struct tree_watch {
	void (*added)(struct tree_watch *watch, struct call_node *node);
};

void call_tree_add_call(struct call_tree *tree, const struct stacks *stacks,
			struct call_node *parent, const struct paired_call *call,
			struct tree_watch *watch);

/* Keeps @node and its callers from being merged. */
void call_tree_pin(struct call_node *node);
void call_tree_merge_cheapest(struct call_tree *tree, const struct stacks *stacks);

/* Whether call_tree_bound() would have to merge paths, were there so many @more nodes. */
static inline bool call_tree_is_full(const struct call_tree *tree, size_t more)
{
	return tree->count + more > max((size_t)MAX_BOUNDED_NODES, 2 * tree->nr_survivors);
}

/* Bounds the tree's memory. For a stack view's enter, before call_tree_enter(). */
static inline void call_tree_bound(struct call_tree *tree, const struct stacks *stacks)
{
	if (unlikely(call_tree_is_full(tree, 0)))
		call_tree_merge_cheapest(tree, stacks);
}

static inline u64 measure(bool by_time, struct cost cost)
{
	return by_time ? cost.time : cost.instructions;
}

void call_tree_sort(struct call_tree *tree, bool by_time);
/* Walks each node before its children, from the root on; NULL at the end. Needs no recursion. */
struct call_node *call_tree_next(const struct call_node *node, bool skip_children);
void call_tree_free(struct call_tree *tree);

#endif

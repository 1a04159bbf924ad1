// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/call-tree.h"

struct call_node *call_tree_child(struct call_tree *tree, struct call_node *parent,
				  const void *identity)
{
	const void *key[] = { parent, identity };
	void **slot = table_slot(&tree->nodes, key, sizeof(key));
	struct call_node *child = *slot;

	if (child)
		return child;
	child = xcalloc(1, sizeof(*child));
	*child = (struct call_node){
		.parent = parent,
		.sibling = parent->child,
		.depth = parent->depth + 1,
	};
	parent->child = child;
	*slot = child;
	return child;
}

struct call_node *call_tree_enter(struct call_tree *tree, struct call_stack *stack)
{
	const struct frame *frame = top_frame(stack);
	struct call_node *parent = stack->data, *node;

	/* There may be millions of goroutines, so they count with the thread that began them. */
	if (!parent)
		parent = tree->by_thread ? call_tree_child(tree, &tree->root, stack->thread) :
					   &tree->root;
	if (tree->by_thread && !parent->function)
		parent->thread = stack->now.thread;
	node = parent->recent;
	if (!node || node->function != frame->function) {
		node = call_tree_child(tree, parent, frame->function);
		node->function = frame->function;
		parent->recent = node;
	}
	node->calls += is_call(frame);
	stack->data = node;
	return node;
}

struct call_node *call_tree_leave(struct call_tree *tree, struct call_stack *stack)
{
	struct call_node *node = stack->data, *parent = node->parent;
	struct cost cost = top_cost(stack);

	cost_add(&node->total, cost);
	cost_add(&node->self, cost);
	if (parent->function)
		cost_subtract(&parent->self, cost);
	else
		for (struct call_node *above = parent; above; above = above->parent)
			cost_add(&above->total, cost);
	/* Most threads name themselves after they have begun. */
	if (parent->thread)
		parent->thread = stack->now.thread;
	stack->data = parent;
	return node;
}

struct ranked_node {
	u64 cost;
	size_t index; /* keeps equal ones in order */
	struct call_node *node;
};

/* The cheapest first, since the list is then built from its end. */
static int order_nodes(const void *left, const void *right)
{
	const struct ranked_node *a = left, *b = right;

	return compare(a->cost, b->cost) ?: compare(a->index, b->index);
}

void call_tree_sort(struct call_tree *tree, bool by_time)
{
	VEC(struct ranked_node) children = {};

	for (struct call_node *node = &tree->root; node; node = call_tree_next(node, false)) {
		children.count = 0;
		for (struct call_node *child = node->child; child; child = child->sibling) {
			struct ranked_node ranked = {
				by_time ? child->total.time : child->total.instructions,
				children.count,
				child,
			};

			*vec_push(&children) = ranked;
		}
		vec_sort(&children, order_nodes);
		node->child = NULL;
		vec_for_each(ranked, &children) {
			ranked->node->sibling = node->child;
			node->child = ranked->node;
		}
	}
	vec_free(&children);
}

struct call_node *call_tree_next(const struct call_node *node, bool skip_children)
{
	if (node->child && !skip_children)
		return node->child;
	while (node && !node->sibling)
		node = node->parent;
	return node ? node->sibling : NULL;
}

void call_tree_free(struct call_tree *tree)
{
	table_free(&tree->nodes, free);
}

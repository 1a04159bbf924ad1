// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/call-tree.h"

#define FIRST_BUCKETS 256

const struct function merged_paths = { .name = "[merged]" };

static struct call_node **bucket_of(const struct call_tree *tree, const struct call_node *parent,
				    const void *identity)
{
	u64 hash = ((size_t)parent * GOLDEN_RATIO_64 + (size_t)identity) * GOLDEN_RATIO_64;

	return &tree->buckets[hash >> (64 - __builtin_ctzll(tree->nr_buckets))];
}

static void add_to_bucket(struct call_tree *tree, struct call_node *node)
{
	struct call_node **bucket = bucket_of(tree, node->parent, node->identity);

	node->next_in_bucket = *bucket;
	*bucket = node;
}

static void rehash(struct call_tree *tree, size_t nr_buckets)
{
	free(tree->buckets);
	tree->nr_buckets = nr_buckets;
	tree->buckets = xcalloc(nr_buckets, sizeof(struct call_node *));
	for (struct call_node *node = tree->root.child; node; node = call_tree_next(node, false))
		add_to_bucket(tree, node);
}

static struct call_node *add_child(struct call_tree *tree, struct call_node *parent,
				   const void *identity)
{
	struct call_node *child = xcalloc(1, sizeof(*child));

	child->parent = parent;
	child->sibling = parent->child;
	child->identity = identity;
	child->depth = parent->depth + 1;
	parent->child = child;
	tree->count++;
	return child;
}

struct call_node *call_tree_child(struct call_tree *tree, struct call_node *parent,
				  const void *identity)
{
	struct call_node *child;

	if (unlikely(tree->count >= tree->nr_buckets))
		rehash(tree, 2 * tree->nr_buckets ?: FIRST_BUCKETS);
	for (child = *bucket_of(tree, parent, identity); child; child = child->next_in_bucket)
		if (child->parent == parent && child->identity == identity)
			return child;
	child = add_child(tree, parent, identity);
	add_to_bucket(tree, child);
	return child;
}

static __always_inline struct call_node *
find_callee(struct call_tree *tree, struct call_node *parent, const struct function *function)
{
	struct call_node *node = parent->recent;

	if (node && node->function == function)
		return node;
	node = call_tree_child(tree, parent, function);
	node->function = function;
	return parent->recent = node;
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
	node = find_callee(tree, parent, frame->function);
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

void call_tree_add_call(struct call_tree *tree, const struct stacks *stacks,
			struct call_node *parent, const struct paired_call *call,
			struct tree_watch *watch)
{
	const struct paired_call *end = call + call->size;

	vec_reserve(&tree->callers, call->depth + call->size + 1U);
	tree->callers.items[call->depth] = parent;
	while (call < end) {
		struct cost cost = unpack_cost(call->cost);
		struct function *function = paired_function(stacks, call);
		size_t count = tree->count;
		struct call_node *node;

		parent = tree->callers.items[call->depth];
		node = find_callee(tree, parent, function);
		if (unlikely(tree->count > count) && watch)
			watch->added(watch, node);
		node->calls++;
		cost_add(&node->total, cost);
		cost_add(&node->self, cost);
		cost_subtract(&parent->self, cost);
		if (!watch) {
			function->self.instructions += cost.instructions;
			((struct function *)parent->function)->self.instructions -=
				cost.instructions;
		}
		tree->callers.items[call->depth + 1] = node;
		if (!watch || node->is_pinned) {
			call++;
			continue;
		}
		node->lacks_callees |= call->size > 1;
		call += call->size;
	}
}

/* Frees @top and all below it, and returns the sum of their calls. */
static u64 free_nodes(struct call_tree *tree, struct call_node *top)
{
	struct call_node *node = top, *end = top->parent;
	u64 calls = 0;

	while (node != end) {
		struct call_node *child = node->child, *parent = node->parent;

		if (child) {
			node->child = child->sibling;
			node = child;
			continue;
		}
		calls += node->calls;
		tree->count--;
		free(node);
		node = parent;
	}
	return calls;
}

void call_tree_pin(struct call_node *node)
{
	for (; node && !node->is_pinned; node = node->parent)
		node->is_pinned = true;
}

/* Returns log2(@whole / @part), rounded down, or 64 if @part is 0. */
static unsigned int halvings(u64 whole, u64 part)
{
	return part ? 63 - __builtin_clzll(whole / part | 1) : 64;
}

/* Cheaper nodes get higher ranks, and are merged first. Rank 0 is never merged. */
static unsigned int rank_of(const struct call_node *node, struct cost costliest)
{
	if (node->is_open || node->is_pinned || !node->function)
		return 0;
	return min(halvings(costliest.instructions, node->total.instructions),
		   halvings(costliest.time, node->total.time));
}

/* Replaces the children with a rank above @rank by a single "[merged]" node. */
static void merge_children(struct call_tree *tree, struct call_node *parent, struct cost costliest,
			   unsigned int rank)
{
	struct call_node sum = {}, *merged;

	for (struct call_node **link = &parent->child, *child; (child = *link);) {
		if (child->function != &merged_paths && rank_of(child, costliest) <= rank) {
			link = &child->sibling;
			continue;
		}
		*link = child->sibling;
		cost_add(&sum.total, child->total);
		sum.calls += free_nodes(tree, child);
	}
	parent->recent = NULL;
	if (!sum.calls && !sum.total.instructions && !sum.total.time)
		return;
	merged = add_child(tree, parent, &merged_paths);
	merged->function = &merged_paths;
	merged->calls = sum.calls;
	merged->self = merged->total = sum.total;
}

/* If a merged path runs again, it gets a new node whose costs start at zero. */
void call_tree_merge_cheapest(struct call_tree *tree, const struct stacks *stacks)
{
	struct cost costliest = {};
	size_t by_rank[65] = {}, kept;
	struct call_node *node;
	unsigned int rank = 0;

	vec_for_each(stack, &stacks->all)
		for (node = (*stack)->data; node && !node->is_open; node = node->parent)
			node->is_open = true;
	for (node = &tree->root; node; node = call_tree_next(node, false)) {
		costliest.instructions = max(costliest.instructions, node->total.instructions);
		costliest.time = max(costliest.time, node->total.time);
	}
	for (node = &tree->root; node; node = call_tree_next(node, false))
		by_rank[rank_of(node, costliest)]++;
	/* Leave room: each node that is kept may gain a "[merged]" child. */
	for (kept = by_rank[0]; rank < 64 && kept + by_rank[rank + 1] <= MAX_BOUNDED_NODES / 4;)
		kept += by_rank[++rank];
	for (node = &tree->root; node; node = call_tree_next(node, false)) {
		merge_children(tree, node, costliest, rank);
		node->is_open = false;
	}
	tree->nr_survivors = tree->count;
	rehash(tree, tree->nr_buckets);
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
			struct ranked_node ranked = { measure(by_time, child->total),
						      children.count, child };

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
	for (struct call_node *node; (node = tree->root.child);) {
		tree->root.child = node->sibling;
		free_nodes(tree, node);
	}
	vec_free(&tree->callers);
	free(tree->buckets);
	tree->buckets = NULL;
	tree->nr_buckets = 0;
}

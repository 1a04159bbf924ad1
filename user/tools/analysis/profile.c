// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/profile.h"

static struct profile_row row_of(const struct function *function)
{
	return (struct profile_row){
		.function = function->name,
		.library = function->file->path,
		.inlined = function->inlined,
	};
}

void profile_functions(struct profile *profile, const struct functions *functions)
{
	vec_for_each(each, &functions->all) {
		const struct function *function = *each;
		struct profile_row row = row_of(function);

		row.calls = function->calls;
		row.self = function->self;
		row.total = function->total;
		row.origin = function;
		if (row.calls || row.total.instructions)
			*vec_push(&profile->rows) = row;
	}
}

struct group {
	size_t row;
	const struct call_node *outermost; /* the last node that was not below another of them */
};

/* Sums up the nodes of a tree that have the same key. They must come in the order of a walk. */
struct grouping {
	struct profile *profile;
	struct table groups;
	VEC(const struct call_node *) path; /* by depth */
};

#define for_each_node(node, tree, grouping)                              \
	for (const struct call_node *node = &(tree)->root;               \
	     node && (*vec_slot(&(grouping)->path, node->depth) = node); \
	     node = call_tree_next(node, false))

/* @blank is the row to begin with, if the key is new. */
static struct profile_row *add_to_group(struct grouping *grouping, const void *key,
					struct profile_row blank, const struct call_node *node)
{
	void **slot = table_slot(&grouping->groups, &key, sizeof(key));
	const struct call_node *outer;
	struct profile_row *row;
	struct group *group;

	if (!*slot) {
		*slot = xcalloc(1, sizeof(*group));
		((struct group *)*slot)->row = grouping->profile->rows.count;
		*vec_push(&grouping->profile->rows) = blank;
	}
	group = *slot;
	outer = group->outermost;
	row = &grouping->profile->rows.items[group->row];
	row->calls += node->calls;
	cost_add(&row->self, node->self);
	if (!outer || outer->depth >= node->depth || grouping->path.items[outer->depth] != outer) {
		cost_add(&row->total, node->total);
		group->outermost = node;
	}
	return row;
}

static void grouping_free(struct grouping *grouping)
{
	table_free(&grouping->groups, free);
	vec_free(&grouping->path);
}

#define __grouping __cleanup(grouping_free)

void profile_tree_functions(struct profile *profile, const struct call_tree *tree)
{
	__grouping struct grouping grouping = { .profile = profile };

	for_each_node(node, tree, &grouping)
		if (node->function)
			add_to_group(&grouping, node->function, row_of(node->function), node)
				->origin = node->function;
}

void profile_libraries(struct profile *profile, const struct call_tree *tree)
{
	__grouping struct grouping grouping = { .profile = profile };
	struct table first_files = {};

	for_each_node(node, tree, &grouping) {
		struct code_file *file = node->function ? node->function->file : NULL;
		void **first;

		if (!file)
			continue;
		/* The kernel's code is in several files with one path, and so is a module's. */
		first = table_slot(&first_files, file->path, strlen(file->path));
		*first = *first ?: file;
		add_to_group(&grouping, *first, (struct profile_row){ .library = file->path },
			     node);
	}
	table_free(&first_files, NULL);
}

static bool is_named(const struct call_node *node, const struct selection *names)
{
	return node && node->function &&
	       names_function(names, node->function->name, node->function->place.symbol);
}

/* A stub in the PLT is not who called. */
static const struct function *caller_of(const struct call_node *node)
{
	node = node->parent;
	while (node->function && is_stub(node->function) && node->parent->function)
		node = node->parent;
	return node->function;
}

void profile_callers(struct profile *profile, const struct call_tree *tree,
		     const struct selection *names)
{
	__grouping struct grouping grouping = { .profile = profile };
	const struct profile_row unknown = { .function = "[unknown]" };

	for_each_node(node, tree, &grouping) {
		const struct function *caller;

		if (!is_named(node, names))
			continue;
		caller = caller_of(node);
		add_to_group(&grouping, caller, caller ? row_of(caller) : unknown, node);
	}
}

void profile_callees(struct profile *profile, const struct call_tree *tree,
		     const struct selection *names)
{
	__grouping struct grouping grouping = { .profile = profile };

	for_each_node(node, tree, &grouping)
		if (is_named(node->parent, names))
			add_to_group(&grouping, node->function, row_of(node->function), node);
}

void profile_threads(struct profile *profile, const struct call_tree *tree)
{
	for (const struct call_node *node = tree->root.child; node;
	     node = call_tree_next(node, false)) {
		if (node->thread)
			*vec_push(&profile->rows) = (struct profile_row){
				.thread = node->thread,
				.self = node->total,
				.total = node->total,
			};
		vec_last(&profile->rows)->calls += node->calls;
	}
}

void profile_paths(struct profile *profile, struct call_tree *tree, enum profile_order order,
		   double least)
{
	bool by_time = is_by_time(order), too_small;

	call_tree_sort(tree, by_time);
	least *= (double)(by_time ? profile->whole.time : profile->whole.instructions);
	for (const struct call_node *node = tree->root.child; node;
	     node = call_tree_next(node, too_small)) {
		struct profile_row row = row_of(node->function);

		row.depth = node->depth - 1;
		row.calls = node->calls;
		row.self = node->self;
		row.total = node->total;
		too_small = (double)(by_time ? row.total.time : row.total.instructions) < least;
		if (!too_small)
			*vec_push(&profile->rows) = row;
	}
}

static u64 sort_key(const struct profile_row *row, enum profile_order order)
{
	const u64 keys[] = {
		[ORDER_SELF] = row->self.instructions,
		[ORDER_TOTAL] = row->total.instructions,
		[ORDER_SELF_TIME] = row->self.time,
		[ORDER_TOTAL_TIME] = row->total.time,
		[ORDER_CALLS] = row->calls,
	};

	return keys[order];
}

static int order_rows(const void *left, const void *right, void *state)
{
	const struct profile_row *a = left, *b = right;
	enum profile_order order = *(enum profile_order *)state;
	int result = compare(sort_key(b, order), sort_key(a, order));

	result = result ?: compare(b->total.instructions, a->total.instructions);
	result = result ?: strcmp(a->function ?: "", b->function ?: "");
	result = result ?: compare(a->line, b->line);
	result = result ?: strcmp(a->file ?: "", b->file ?: "");
	return result ?: strcmp(a->library ?: "", b->library ?: "");
}

void profile_sort(struct profile *profile, enum profile_order order)
{
	if (profile->rows.count)
		qsort_r(profile->rows.items, profile->rows.count, sizeof(struct profile_row),
			order_rows, &order);
}

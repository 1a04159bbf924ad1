// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/profile.h"

void profile_functions(struct profile *profile, const struct functions *functions)
{
	vec_for_each(each, &functions->all) {
		const struct function *function = *each;
		struct profile_row row = function_row(function);

		row.calls = function->calls;
		row.self = function->self;
		row.total = function->total;
		row.origin = function;
		if (row.calls || row.total.instructions)
			*vec_push(&profile->rows) = row;
	}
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
	least *= (double)measure(by_time, profile->whole);
	for (const struct call_node *node = tree->root.child; node;
	     node = call_tree_next(node, too_small)) {
		struct profile_row row = function_row(node->function);

		row.depth = node->depth - 1;
		row.calls = node->calls;
		row.self = node->self;
		row.total = node->total;
		too_small = (double)measure(by_time, row.total) < least;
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
	result = result ?: strcmp(a->library ?: "", b->library ?: "");
	/* Static functions may share a name, and the order in which rows are made depends on -j. */
	result = result ?: compare(b->calls, a->calls);
	result = result ?: compare(b->self.instructions, a->self.instructions);
	result = result ?: compare(b->self.time, a->self.time);
	return result ?: compare(b->total.time, a->total.time);
}

void profile_sort(struct profile *profile, enum profile_order order)
{
	if (profile->rows.count)
		qsort_r(profile->rows.items, profile->rows.count, sizeof(struct profile_row),
			order_rows, &order);
}

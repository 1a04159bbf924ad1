// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/group-profile.h"

/* Here a row is 1 + its index, and 0 is none. */
struct grouped_function {
	u32 row; /* its library's, or else its own */
	bool is_known;
	bool is_subject;
};

struct grouped_frame {
	u32 row;
	bool is_first; /* the frame below it has another row */
	struct cost callees;
};

struct grouped_stack {
	VEC(struct grouped_frame) frames; /* the selected ones */
};

static u32 add_row(struct group_profile *groups, struct profile_row row)
{
	*vec_push(&groups->profile->rows) = row;
	return groups->profile->rows.count;
}

/* The kernel's code is in several files with one path, and so is a module's. */
static u32 row_of_library(struct group_profile *groups, const char *path)
{
	void **row = table_slot(&groups->rows_by_path, path, strlen(path));

	*row = *row ?: (void *)(size_t)add_row(groups, (struct profile_row){ .library = path });
	return (size_t)*row;
}

static u32 row_of(struct group_profile *groups, const struct function *function)
{
	u32 *row = &vec_slot(&groups->functions, function->id)->row;

	if (likely(*row))
		return *row;
	if (groups->by == GROUP_BY_LIBRARY)
		return *row = row_of_library(groups, function->file->path);
	*row = add_row(groups, function_row(function));
	if (groups->by == GROUP_BY_FUNCTION)
		vec_last(&groups->profile->rows)->origin = function;
	return *row;
}

static bool is_subject(struct group_profile *groups, const struct function *function)
{
	struct grouped_function *known = vec_slot(&groups->functions, function->id);

	if (unlikely(!known->is_known))
		known->is_subject =
			names_function(groups->subjects, function->name, function->place.symbol);
	known->is_known = true;
	return known->is_subject;
}

/* A stub in the PLT is not who called. */
static u32 row_of_caller(struct group_profile *groups, const struct frame *frame, size_t depth)
{
	if (depth == 1 && !groups->unknown_row)
		groups->unknown_row =
			add_row(groups, (struct profile_row){ .function = "[unknown]" });
	if (depth == 1)
		return groups->unknown_row;
	do
		frame--;
	while (--depth > 1 && is_stub(frame->function));
	return row_of(groups, frame->function);
}

static u32 find_row(struct group_profile *groups, const struct frame *top, size_t depth)
{
	if (groups->by == GROUP_BY_CALLER)
		return is_subject(groups, top->function) ? row_of_caller(groups, top, depth) : 0;
	if (groups->by == GROUP_BY_CALLEE && (depth == 1 || !is_subject(groups, top[-1].function)))
		return 0;
	return row_of(groups, top->function);
}

void group_profile_enter(struct group_profile *groups, u32 index, const struct frame *top,
			 size_t depth)
{
	struct grouped_stack *grouped = vec_slot(&groups->stacks, index);
	u32 row = find_row(groups, top, depth);
	bool is_first = row && (!grouped->frames.count || vec_last(&grouped->frames)->row != row);

	*vec_push(&grouped->frames) = (struct grouped_frame){ row, is_first, {} };
	if (row)
		groups->profile->rows.items[row - 1].calls += is_call(top);
	if (is_first)
		++*id_map_slot(&groups->nr_open, row, index);
}

void group_profile_leave(struct group_profile *groups, u32 index, struct cost cost)
{
	struct grouped_stack *grouped = &groups->stacks.items[index];
	struct grouped_frame frame = grouped->frames.items[--grouped->frames.count];
	struct profile_row *row;

	if (grouped->frames.count)
		cost_add(&vec_last(&grouped->frames)->callees, cost);
	if (!frame.row)
		return;
	row = &groups->profile->rows.items[frame.row - 1];
	cost_add(&row->self, cost);
	cost_subtract(&row->self, frame.callees);
	if (frame.is_first && !--*id_map_slot(&groups->nr_open, frame.row, index))
		cost_add(&row->total, cost);
}

void group_profile_add_tree(struct group_profile *groups, const struct call_tree *tree)
{
	VEC(struct frame) frames = {};

	for (const struct call_node *node = tree->root.child, *next; node; node = next) {
		*vec_push(&frames) =
			(struct frame){ (struct function *)node->function, .kind = FRAME_INFERRED };
		group_profile_enter(groups, 0, vec_last(&frames), frames.count);
		next = call_tree_next(node, false);
		for (; frames.count >= (next ? next->depth : 1);
		     frames.count--, node = node->parent)
			group_profile_leave(groups, 0, node->total);
	}
	vec_free(&frames);
}

void group_profile_free(struct group_profile *groups)
{
	vec_for_each(grouped, &groups->stacks)
		vec_free(&grouped->frames);
	vec_free(&groups->stacks);
	vec_free(&groups->functions);
	table_free(&groups->rows_by_path, NULL);
	id_map_free(&groups->nr_open);
}

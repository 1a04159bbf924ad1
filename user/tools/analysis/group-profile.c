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
	*vec_push(&groups->profile.rows) = row;
	return groups->profile.rows.count;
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
	return *row = add_row(groups, (struct profile_row){ .function = function->name,
							    .library = function->file->path,
							    .inlined = function->inlined });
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
	if (depth == 1)
		return groups->unknown_row =
			       groups->unknown_row ?:
						     add_row(groups,
							     (struct profile_row){ .function = "[unknown]" });
	do
		frame--;
	while (--depth > 1 && is_stub(frame->function));
	return row_of(groups, frame->function);
}

static u32 find_row(struct group_profile *groups, const struct call_stack *stack)
{
	const struct frame *top = top_frame(stack);

	if (groups->by == GROUP_BY_CALLER)
		return is_subject(groups, top->function) ?
			       row_of_caller(groups, top, stack_depth(stack)) :
			       0;
	if (groups->by == GROUP_BY_CALLEE &&
	    (stack_depth(stack) == 1 || !is_subject(groups, top[-1].function)))
		return 0;
	return row_of(groups, top->function);
}

void group_profile_enter(struct group_profile *groups, const struct call_stack *stack)
{
	struct grouped_stack *grouped = vec_slot(&groups->stacks, stack->index);
	u32 row = find_row(groups, stack);
	bool is_first = row && (!grouped->frames.count || vec_last(&grouped->frames)->row != row);

	*vec_push(&grouped->frames) = (struct grouped_frame){ row, is_first, {} };
	if (row)
		groups->profile.rows.items[row - 1].calls += is_call(top_frame(stack));
	if (is_first)
		++*id_map_slot(&groups->nr_open, row, stack->index);
}

void group_profile_leave(struct group_profile *groups, const struct call_stack *stack)
{
	struct grouped_stack *grouped = &groups->stacks.items[stack->index];
	struct grouped_frame frame = grouped->frames.items[--grouped->frames.count];
	struct cost cost = top_cost(stack);
	struct profile_row *row;

	if (grouped->frames.count)
		cost_add(&vec_last(&grouped->frames)->callees, cost);
	if (!frame.row)
		return;
	row = &groups->profile.rows.items[frame.row - 1];
	cost_add(&row->self, cost);
	cost_subtract(&row->self, frame.callees);
	if (frame.is_first && !--*id_map_slot(&groups->nr_open, frame.row, stack->index))
		cost_add(&row->total, cost);
}

void group_profile_free(struct group_profile *groups)
{
	vec_for_each(grouped, &groups->stacks)
		vec_free(&grouped->frames);
	vec_free(&groups->stacks);
	vec_free(&groups->functions);
	vec_free(&groups->profile.rows);
	table_free(&groups->rows_by_path, NULL);
	id_map_free(&groups->nr_open);
}

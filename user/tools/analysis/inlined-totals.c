// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/inlined-totals.h"

/* One for each bit of path_shares.overlapping. */
#define MAX_SHARES 64

static const struct inlined_block *parts_of(struct inlined_totals *totals, u32 block)
{
	const struct inlined_block *parts = inlined_block(&totals->blocks, block);

	if (unlikely(totals->by_function.count <= totals->blocks.code->functions.count))
		vec_slot(&totals->by_function, totals->blocks.code->functions.count);
	return parts;
}

u32 inlined_totals_list(struct inlined_totals *totals, u32 block)
{
	const struct inlined_copy *copy = parts_of(totals, block)->last;
	u32 list;

	if (!totals->lists.count)
		*vec_push(&totals->lists) = 0;
	if (!copy)
		return 0;
	list = totals->lists.count;
	*vec_push(&totals->lists) = copy->depth;
	for (; copy; copy = copy->caller) {
		u64 hash = (copy->function->id + 1) * GOLDEN_RATIO_64;

		totals->by_function.items[copy->function->id].hash =
			(hash ^ hash >> 29) * GOLDEN_RATIO_64;
		*vec_push(&totals->lists) = copy->function->id;
	}
	return list;
}

void inlined_totals_switch(struct inlined_totals *totals, const struct call_stack *stack)
{
	if (likely(totals->stack == stack))
		return;
	if (totals->stack) {
		const struct counted_stack *old = counted_stack(totals->counts, totals->stack);

		vec_for_each(site, &old->sites)
			inlined_totals_close(totals, site->inlined, (struct cost){});
	}
	totals->stack = stack;
	vec_for_each(site, &counted_stack(totals->counts, stack)->sites)
		inlined_totals_open(totals, site->inlined);
}

bool is_outermost_copy(const struct inlined_copy *copy)
{
	for (const struct inlined_copy *outer = copy->caller; outer; outer = outer->caller)
		if (outer->function == copy->function)
			return false;
	return true;
}

static void add_overlap(struct inlined_totals *totals, const struct inlined_copy *copy,
			struct cost cost)
{
	for (; copy; copy = copy->caller) {
		struct inlined_total *total = &totals->by_function.items[copy->function->id];

		if (total->nr_open && is_outermost_copy(copy))
			cost_add(&total->overlap, cost);
	}
}

void inlined_totals_run(struct inlined_totals *totals, const struct call_stack *stack, u32 block,
			u64 time)
{
	const struct inlined_block *parts = parts_of(totals, block);
	u32 whole = totals->blocks.graph->blocks[block].nr_instructions;

	inlined_totals_switch(totals, stack);
	for (u32 i = 0; totals->open && i < parts->nr_parts; i++) {
		const struct block_part *part = &parts->parts[i];

		add_overlap(totals, part->copy,
			    (struct cost){ part->instructions,
					   mul_div(time, part->instructions, whole) });
	}
}

void inlined_totals_wait(struct inlined_totals *totals, const struct call_stack *stack, u32 block,
			 u64 time)
{
	inlined_totals_switch(totals, stack);
	add_overlap(totals, parts_of(totals, block)->last, (struct cost){ .time = time });
}

struct share_finder {
	struct share list[MAX_SHARES + 1];
	u32 count;
};

static u32 find_share(struct share_finder *finder, const struct inlined_copy *copy)
{
	u32 index = 0;

	finder->list[finder->count] = (struct share){ copy->function->id, 0 };
	while (finder->list[index].function != copy->function->id)
		index++;
	finder->count += index == finder->count && index < MAX_SHARES;
	return index;
}

bool inlined_totals_learn(struct inlined_totals *totals, const struct step *steps, size_t count,
			  struct path_shares **shares)
{
	struct functions *functions = &totals->counts->stacks.functions;
	struct share_finder finder = { .count = 0 };
	u64 callers[MAX_HOPS + 1] = {};
	u32 instructions = 0, depth = 0;

	for (const struct step *step = steps; step < steps + count; step++) {
		const struct inlined_block *parts = parts_of(totals, step->block);
		const struct block *block = &totals->blocks.graph->blocks[step->block];

		instructions += block->nr_instructions;
		for (const struct block_part *part = parts->parts;
		     part < parts->parts + parts->nr_parts; part++) {
			for (const struct inlined_copy *copy = part->copy; copy;
			     copy = copy->caller) {
				u32 index = find_share(&finder, copy);

				/* The path itself opens this function, and then runs it. */
				if (index == MAX_SHARES || callers[depth] & BIT(index))
					return false;
				if (is_outermost_copy(copy))
					finder.list[index].instructions += part->instructions;
			}
		}
		if (block->kind == BRANCH_RETURN) {
			depth -= depth > 0;
			continue;
		}
		if (is_call_edge(block->kind)) {
			depth++;
			callers[depth] = callers[depth - 1];
		} else if (!leaves_extent(functions, step->block, step->next)) {
			continue;
		}
		for (const struct inlined_copy *copy = parts->last; copy; copy = copy->caller)
			callers[depth] |= BIT(find_share(&finder, copy));
	}
	if (!finder.count)
		return true;
	*shares = xcalloc(1, sizeof(**shares) + finder.count * sizeof(struct share));
	(*shares)->instructions = instructions;
	(*shares)->count = finder.count;
	memcpy((*shares)->list, finder.list, finder.count * sizeof(struct share));
	return true;
}

void inlined_totals_review(struct inlined_totals *totals, struct path_shares *shares, u64 runs,
			   u64 time)
{
	struct inlined_total *by_function = totals->by_function.items;
	u64 overlapping = 0;

	for (u64 left = shares->overlapping; left; left &= left - 1) {
		const struct share *share = &shares->list[__builtin_ctzll(left)];

		cost_add(&by_function[share->function].overlap,
			 (struct cost){ (runs - shares->runs) * share->instructions,
					mul_div(time - shares->time, share->instructions,
						shares->instructions) });
	}
	for (u32 i = 0; i < shares->count; i++)
		overlapping |= (u64)(by_function[shares->list[i].function].nr_open > 0) << i;
	shares->overlapping = overlapping;
	shares->runs = runs;
	shares->time = time;
}

void inlined_totals_free(struct inlined_totals *totals)
{
	inlined_blocks_free(&totals->blocks);
	vec_free(&totals->by_function);
	vec_free(&totals->lists);
}

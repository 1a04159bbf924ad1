// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/inlined-totals.h"

/* One for each bit of path_shares.overlapping. */
#define MAX_SHARES 64

static const struct inlined_block *parts_of(struct inlined_totals *totals, u32 block)
{
	const struct inlined_block *parts = inlined_block(&totals->blocks, block);
	size_t count = totals->blocks.code->functions.count;

	if (unlikely(totals->by_function.count <= count)) {
		vec_slot(&totals->by_function, count);
		vec_slot(&totals->nr_open, totals->by_function.count);
	}
	return parts;
}

static u64 hash_of(u32 function)
{
	u64 hash = (function + 1) * GOLDEN_RATIO_64;

	return (hash ^ hash >> 29) * GOLDEN_RATIO_64;
}

static u32 add_list(struct inlined_totals *totals, const struct inlined_copy *copy)
{
	size_t size = sizeof(struct caller_list) + copy_depth(copy) * sizeof(u32);
	u32 index = totals->lists.count;
	struct caller_list *list;

	for (size_t i = 0; i < size; i += sizeof(u64))
		*vec_push(&totals->lists) = 0;
	list = caller_list(totals, index);
	for (; copy; copy = copy->caller) {
		if (!is_outermost_copy(copy))
			continue;
		list->ids[list->count++] = copy->function->id;
		list->hash ^= hash_of(copy->function->id);
	}
	return index;
}

u32 inlined_totals_list(struct inlined_totals *totals, u32 block)
{
	const struct inlined_copy *copy = parts_of(totals, block)->last;
	u32 *index;

	if (!copy)
		return 0;
	if (!totals->lists.count)
		add_list(totals, NULL);
	index = vec_slot(&totals->list_of_copy, copy->id);
	return *index = *index ?: add_list(totals, copy);
}

static void note_disjoint(struct inlined_totals *totals, u64 hash)
{
	u64 key = disjoint_key(totals, hash);

	totals->disjoint[key >> (64 - DISJOINT_BITS)] = key;
}

void inlined_totals_open(struct inlined_totals *totals, u32 index)
{
	const struct caller_list *list = caller_list(totals, index);
	u64 opened = 0;

	for (u32 i = 0; i < list->count; i++)
		if (!totals->nr_open.items[list->ids[i]]++)
			opened ^= hash_of(list->ids[i]);
	if (opened == list->hash)
		note_disjoint(totals, opened);
	totals->open ^= opened;
}

void inlined_totals_close(struct inlined_totals *totals, u32 index, cost_pair cost)
{
	const struct caller_list *list = caller_list(totals, index);

	for (u32 i = 0; i < list->count; i++) {
		if (--totals->nr_open.items[list->ids[i]])
			continue;
		totals->open ^= hash_of(list->ids[i]);
		PAIR(totals->by_function.items[list->ids[i]].calls) += cost;
	}
}

void inlined_totals_catch_up(struct inlined_totals *totals, const struct call_site *first,
			     const struct call_site *end)
{
	for (; first < end; first++) {
		const struct caller_list *list =
			first->inlined ? caller_list(totals, first->inlined) : NULL;

		for (u32 i = 0; list && i < list->count; i++)
			totals->nr_open.items[list->ids[i]]++;
	}
}

void inlined_totals_settle(struct inlined_totals *totals)
{
	vec_for_each(index, &totals->list_of_copy) {
		const struct caller_list *list = *index ? caller_list(totals, *index) : NULL;

		for (u32 i = 0; list && i < list->count; i++)
			cost_add(&totals->by_function.items[list->ids[i]].calls, list->calls);
	}
}

void inlined_totals_switch(struct inlined_totals *totals, const struct call_stack *stack)
{
	if (likely(totals->stack == stack))
		return;
	if (totals->stack) {
		const struct counted_stack *old = counted_stack(totals->counts, totals->stack);

		vec_for_each(site, &old->sites)
			if (site->inlined)
				inlined_totals_close(totals, site->inlined, (cost_pair){});
	}
	totals->stack = stack;
	vec_for_each(site, &counted_stack(totals->counts, stack)->sites)
		if (site->inlined)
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

		if (totals->nr_open.items[copy->function->id] && is_outermost_copy(copy))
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
	for (u32 i = 0; i < finder.count; i++)
		(*shares)->hash ^= hash_of(finder.list[i].function);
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
		overlapping |= (u64)(totals->nr_open.items[shares->list[i].function] > 0) << i;
	if (!overlapping)
		note_disjoint(totals, shares->hash);
	shares->overlapping = overlapping;
	shares->runs = runs;
	shares->time = time;
}

void inlined_totals_free(struct inlined_totals *totals)
{
	inlined_blocks_free(&totals->blocks);
	vec_free(&totals->by_function);
	vec_free(&totals->nr_open);
	vec_free(&totals->lists);
	vec_free(&totals->list_of_copy);
}

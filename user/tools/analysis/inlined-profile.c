// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The profile by function, with a row for each inlined function. The result is that of
 * profile_functions() on the frames of inlined-stacks.h. This is much faster, but cannot be limited
 * to selected calls.
 */
#include "tools/analysis/profile.h"

struct inlined_sum {
	u64 calls;
	struct cost self;
	struct cost code; /* with the functions that were inlined into it */
};

struct summer {
	struct inlined_totals *totals;
	struct graph *graph;
	VEC(struct inlined_sum) inlined; /* by ID */
	VEC(struct cost) self;		 /* by the ID of a function that has frames */
	VEC(u64) arrivals;		 /* by block: the runs that no branch has explained yet */
};

static struct inlined_sum *sum_of(struct summer *summer, const struct inlined_copy *copy)
{
	return vec_slot(&summer->inlined, copy->function->id);
}

static void add_part(struct summer *summer, const struct block_count *count,
		     const struct inlined_copy *copy, struct cost cost)
{
	cost_add(copy ? &sum_of(summer, copy)->self : vec_slot(&summer->self, count->function->id),
		 cost);
	for (; copy; copy = copy->caller)
		if (is_outermost_copy(copy))
			cost_add(&sum_of(summer, copy)->code, cost);
}

/* At first, each run of a block counts as a call of every copy in it. */
static void add_block(struct summer *summer, const struct block_count *count)
{
	const struct inlined_block *parts = inlined_block(&summer->totals->blocks, count->block);
	u64 whole = summer->graph->blocks[count->block].nr_instructions, done = 0;
	const struct inlined_copy *earlier = NULL;

	*vec_slot(&summer->arrivals, count->block) += count->runs;
	if (!parts->nr_parts)
		add_part(summer, count, NULL, (struct cost){ count->runs * whole, count->time });
	for (const struct block_part *part = parts->parts; part < parts->parts + parts->nr_parts;
	     part++) {
		const struct inlined_copy *shared = copy_around_both(earlier, part->copy);
		u64 began = mul_div(count->time, done, whole);

		done += part->instructions;
		add_part(summer, count, part->copy,
			 (struct cost){ count->runs * part->instructions,
					mul_div(count->time, done, whole) - began });
		for (const struct inlined_copy *copy = part->copy; copy != shared;
		     copy = copy->caller)
			sum_of(summer, copy)->calls += count->runs;
		earlier = part->copy;
	}
	add_part(summer, count, parts->last, (struct cost){ .time = count->waited });
}

/* But a copy whose own branch led to the block was running already. */
static void add_branch(struct summer *summer, const struct inlined_copy *from, u32 to, u64 runs)
{
	u64 *arrivals = vec_slot(&summer->arrivals, to);
	const struct inlined_copy *shared = NULL;
	const struct inlined_block *parts;

	/* A call need not return. */
	runs = min(runs, *arrivals);
	if (!runs || !from)
		return;
	*arrivals -= runs;
	parts = inlined_block(&summer->totals->blocks, to);
	for (u32 i = 0; i < parts->nr_parts; i++) {
		const struct inlined_copy *copy = copy_around_both(from, parts->parts[i].copy);

		if (copy_depth(copy) > copy_depth(shared))
			shared = copy;
	}
	for (; shared; shared = shared->caller)
		sum_of(summer, shared)->calls -= runs;
}

static void add_branches(struct summer *summer, const struct block_count *count)
{
	const struct inlined_copy *last =
		inlined_block(&summer->totals->blocks, count->block)->last;
	enum branch_kind kind = summer->graph->blocks[count->block].kind;
	bool jumps = kind == BRANCH_JUMP || kind == BRANCH_CONDITIONAL;
	bool calls = kind == BRANCH_CALL || kind == BRANCH_INDIRECT_CALL || kind == BRANCH_FAR_CALL;
	u64 onward = calls ? count->runs : count->runs - count->taken;

	if (!last)
		return;
	if (jumps && count->taken)
		add_branch(summer, last, graph_follow(summer->graph, count->block, EDGE_TAKEN),
			   count->taken);
	if (onward)
		add_branch(summer, last, graph_follow(summer->graph, count->block, EDGE_ONWARD),
			   onward);
}

static void sum_up(struct summer *summer)
{
	const struct block_counts *counts = summer->totals->counts;

	for (size_t i = 1; i < counts->all.count; i++)
		add_block(summer, &counts->all.items[i]);
	for (size_t i = 1; i < counts->all.count; i++)
		add_branches(summer, &counts->all.items[i]);
	for (size_t i = 0; i < counts->jumps.capacity; i++) {
		const struct id_entry *jump = &counts->jumps.entries[i];
		u32 from = counts->all.items[jump->first].block;

		add_branch(summer, inlined_block(&summer->totals->blocks, from)->last, jump->second,
			   jump->value);
	}
}

static struct profile_row inlined_row(struct summer *summer,
				      const struct inlined_function *function)
{
	const struct inlined_total *total = vec_slot(&summer->totals->by_function, function->id);
	const struct inlined_sum *sum = vec_slot(&summer->inlined, function->id);
	struct profile_row row = {
		.function = function->symbol.name,
		.library = function->file->path,
		.inlined = function,
		.calls = sum->calls,
		.self = sum->self,
		.total = sum->code,
	};

	cost_add(&row.total, total->calls);
	cost_subtract(&row.total, total->overlap);
	/* The two are rounded apart. */
	row.total.time = max((s64)row.total.time, (s64)row.self.time);
	return row;
}

void profile_inlined(struct profile *profile, struct inlined_totals *totals)
{
	struct summer summer = { totals, (struct graph *)totals->blocks.graph, {}, {}, {} };

	inlined_totals_settle(totals);
	sum_up(&summer);
	profile_functions(profile, &totals->counts->stacks.functions);
	vec_for_each(row, &profile->rows) {
		row->self = *vec_slot(&summer.self, row->origin->id);
		row->self.time = min(row->self.time, row->total.time);
	}
	vec_for_each(function, &totals->blocks.code->functions) {
		struct profile_row row = inlined_row(&summer, *function);

		if (!row.total.instructions)
			continue;
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no items, so no capacity */
		*vec_push(&profile->rows) = row;
	}
	vec_free(&summer.inlined);
	vec_free(&summer.self);
	vec_free(&summer.arrivals);
}

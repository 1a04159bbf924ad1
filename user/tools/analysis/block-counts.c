// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/block-counts.h"
#include "tools/analysis/inlined-totals.h"

static struct block_counts *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct block_counts, stacks);
}

static u32 new_count(struct block_counts *counts, u32 block, const struct function *function)
{
	*vec_push(&counts->all) = (struct block_count){
		.function = function,
		.block = block,
		.inlined = counts->inlined ? inlined_totals_list(counts->inlined, block) : 0,
	};
	return counts->all.count - 1;
}

static u32 find_count(struct block_counts *counts, u32 block, const struct function *function)
{
	u32 *first = vec_slot(&counts->by_block, block);
	u64 *other;

	if (unlikely(!*first))
		*first = new_count(counts, block, function);
	if (likely(counts->all.items[*first].function == function))
		return *first;
	other = id_map_slot(&counts->by_function, block, function->id);
	if (!*other)
		*other = new_count(counts, block, function);
	return *other;
}

/* If nothing has run in the top frame yet, the time is left to the block that comes next. */
void block_counts_wait(struct block_counts *counts, struct call_stack *stack, u64 time)
{
	struct counted_stack *counted = counted_stack(counts, stack);

	if (time <= counted->time)
		return;
	if (counted->time && !counted->is_paused) {
		if (!counted->last)
			return;
		counts->all.items[counted->last].waited += time - counted->time;
		if (counts->inlined)
			inlined_totals_wait(counts->inlined, stack,
					    counts->all.items[counted->last].block,
					    time - counted->time);
	}
	counted->time = time;
}

u32 block_counts_add(struct block_counts *counts, struct call_stack *stack, struct step step,
		     u64 time)
{
	struct counted_stack *counted = counted_stack(counts, stack);
	u32 index = find_count(counts, step.block, running_function(top_frame(stack)));
	struct block_count *count = &counts->all.items[index];
	u64 length = time - min(time, counted->time);

	count->runs++;
	count->taken += step.taken;
	count->time += length;
	if (counts->stacks.blocks[step.block].kind == BRANCH_INDIRECT_JUMP)
		++*id_map_slot(&counts->jumps, index, step.next);
	if (counts->inlined)
		inlined_totals_run(counts->inlined, stack, step.block, length);
	counted->time += length;
	counted->last = index;
	counted->is_paused = false;
	return index;
}

/* This comes before the frame of a signal's handler, to which the wait does not belong. */
static void take_wait(struct stacks *stacks, struct call_stack *stack, u64 until)
{
	if (counted_stack(from_stacks(stacks), stack)->time)
		block_counts_wait(from_stacks(stacks), stack, until);
}

static void take_steps(struct stacks *stacks, struct call_stack *stack, const struct step *steps,
		       size_t count)
{
	u64 instructions = 0;

	block_counts_wait(from_stacks(stacks), stack, stack->now.time);
	for (const struct step *step = steps; step < steps + count; step++) {
		instructions += stacks->blocks[step->block].nr_instructions;
		block_counts_add(from_stacks(stacks), stack, *step,
				 stack_time_after(stack, instructions));
	}
}

static void take_path_refs(struct stacks *stacks, struct moment *now, struct path_ref_run *run)
{
	path_counts_take(from_stacks(stacks), now, run);
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	struct block_counts *counts = from_stacks(stacks);
	struct counted_stack *counted = counted_stack(counts, stack);
	struct call_site site = { counted->last, counts->all.items[counted->last].inlined };

	if (counts->inlined)
		inlined_totals_switch(counts->inlined, stack);
	if (site.inlined)
		inlined_totals_open(counts->inlined, site.inlined);
	*vec_push(&counted->sites) = site;
	counted->last = 0;
}

void block_counts_leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	struct block_counts *counts = from_stacks(stacks);
	struct counted_stack *counted = &counts->by_stack.items[stack_index(stacks, stack)];
	struct call_site site = *vec_last(&counted->sites);

	if (counts->inlined)
		inlined_totals_switch(counts->inlined, stack);
	if (site.inlined)
		inlined_totals_close(counts->inlined, site.inlined,
				     PAIR(stack->counters) - PAIR(top_frame(stack)->entered));
	counted->last = site.count;
	counted->is_paused = !--counted->sites.count && stacks->selection->functions.count;
	if (counts->book_call && counted->sites.count)
		counts->book_call(counts, top_frame(stack), site.count, top_cost(stack));
}

struct view *block_counts_init(struct block_counts *counts, struct stack_view ops,
			       const struct selection *selection)
{
	ops.steps = take_steps;
	ops.wait = take_wait;
	ops.enter = enter;
	ops.leave = ops.leave ?: block_counts_leave;
	/* A cached path may run into the selected calls, or out of them. */
	if (!selects_some_calls(selection))
		ops.path_refs = take_path_refs;
	stacks_init(&counts->stacks, &ops);
	counts->stacks.view.steps_run_ahead = true;
	new_count(counts, NOWHERE, NULL);
	path_counts_init(counts);
	return &counts->stacks.view;
}

/* A block's instructions share its time evenly. A wait is the last one's, such as a system call. */
u64 time_of_instruction(const struct block_count *count, u32 index, u32 nr_instructions)
{
	return mul_div(count->time, index + 1, nr_instructions) -
	       mul_div(count->time, index, nr_instructions) +
	       (index + 1 == nr_instructions ? count->waited : 0);
}

void block_counts_free(struct block_counts *counts)
{
	vec_for_each(counted, &counts->by_stack)
		vec_free(&counted->sites);
	vec_free(&counts->by_stack);
	vec_free(&counts->all);
	vec_free(&counts->by_block);
	id_map_free(&counts->by_function);
	id_map_free(&counts->jumps);
	stacks_free(&counts->stacks);
}

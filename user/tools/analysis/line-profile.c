// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/line-profile.h"

static struct line_clock *advance_clock(struct line_profile *lines, const struct stacks *stacks,
					const struct call_stack *stack)
{
	struct line_clock *clock = vec_slot(&lines->clocks, stack_index(stacks, stack));

	if (clock->block != NOWHERE)
		lines->blocks.items[clock->block].waited += stack->counters.time - clock->time;
	clock->time = stack->counters.time;
	return clock;
}

void line_profile_add(struct line_profile *lines, const struct stacks *stacks,
		      const struct call_stack *stack, const struct step *steps, size_t count)
{
	struct line_clock *clock = advance_clock(lines, stacks, stack);
	u64 instructions = 0;

	clock->block = steps[count - 1].block;
	for (size_t i = 0; i < count; i++) {
		struct block_cost *cost = vec_slot(&lines->blocks, steps[i].block);
		u64 began = clock->time;

		instructions += stacks->blocks[steps[i].block].nr_instructions;
		clock->time = stack_time_after(stack, instructions);
		cost->time += clock->time - began;
		if (!cost->runs++)
			cost->function = top_frame(stack)->function;
	}
}

void line_profile_pause(struct line_profile *lines, const struct stacks *stacks,
			const struct call_stack *stack)
{
	advance_clock(lines, stacks, stack)->block = NOWHERE;
}

struct summer {
	struct profile *profile;
	struct table rows; /* 1 + the index of each */
	struct table runs; /* of each instruction, which may be in several blocks */
};

static struct profile_row *find_row(struct summer *summer, const struct function *function,
				    const struct source_line *line)
{
	__autofree char *key = xasprintf("%u %d %s", function->id, line->number, line->path ?: "");
	void **index = table_slot(&summer->rows, key, strlen(key));

	if (!*index) {
		*vec_push(&summer->profile->rows) = (struct profile_row){
			.function = function->name,
			.library = function->file->path,
			.file = line->path,
			.line = line->number,
		};
		*index = (void *)summer->profile->rows.count;
	}
	return &summer->profile->rows.items[(size_t)*index - 1];
}

/*
 * A block's instructions share its time evenly. A wait belongs to the last, such as a system call.
 */
static u64 time_of_instruction(const struct block_cost *cost, u32 index, u32 count)
{
	return mul_div(cost->time, index + 1, count) - mul_div(cost->time, index, count) +
	       (index + 1 == count ? cost->waited : 0);
}

static void add_block(struct summer *summer, struct line_profile *lines, struct stacks *stacks,
		      u32 id)
{
	const struct graph *graph = &stacks->timeline->flow.graph;
	const struct block *block = &graph->blocks[id];
	const struct region *region = image_region(graph->image, block->region);
	const struct block_cost *cost = &lines->blocks.items[id];
	bool is_named = place_in_block(&stacks->functions.names, id, 0).named;
	const struct function *function =
		is_named ? function_at(&stacks->functions, id) : cost->function;
	u64 offset = region->offset + block->offset;

	for (u32 i = 0; i < block->nr_instructions; i++) {
		u64 key[] = { (size_t)region->file, offset };
		void **runs = table_slot(&summer->runs, key, sizeof(key));
		struct source_line line = {};
		struct profile_row *row;

		if (!source_line_at(&lines->lines, region->file, offset, &line))
			line = (struct source_line){};
		row = find_row(summer, function, &line);
		*runs = (void *)((size_t)*runs + cost->runs);
		row->calls = max(row->calls, (u64)*runs);
		row->self.instructions += cost->runs;
		row->self.time += time_of_instruction(cost, i, block->nr_instructions);
		row->total = row->self;
		offset += graph->lengths[block->lengths + i];
	}
}

void profile_lines(struct profile *profile, struct line_profile *lines, struct stacks *stacks)
{
	struct summer summer = { .profile = profile };

	for (u32 id = 0; id < lines->blocks.count; id++)
		if (lines->blocks.items[id].runs)
			add_block(&summer, lines, stacks, id);
	table_free(&summer.rows, NULL);
	table_free(&summer.runs, NULL);
}

void line_profile_free(struct line_profile *lines)
{
	vec_free(&lines->blocks);
	vec_free(&lines->clocks);
	source_lines_free(&lines->lines);
}

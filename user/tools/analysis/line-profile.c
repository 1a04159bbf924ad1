// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Sums up what the blocks cost by line of source. */
#include "tools/analysis/profile.h"

struct summer {
	struct profile *profile;
	struct functions *functions;
	struct inlined_code *source;
	bool names_inlined;
	struct table rows;	/* 1 + the index of each */
	struct table files;	/* a number for each 4 GiB of each */
	VEC(bool) is_cut_short; /* by function: it has a block without a branch at its end */
	VEC(u32) bare_rows;	/* by function: 1 + the index of its row without a line, or 0 */
	struct id_map runs;	/* of each instruction, which may be in several blocks */
};

/* Code that is in no known @function has a row for its whole @file. */
static struct profile_row *find_row(struct summer *summer, const struct code_file *file,
				    const struct function *function,
				    const struct inlined_function *inlined,
				    const struct source_line *line)
{
	const void *owner = inlined ?: (const void *)function ?: file;
	__autofree char *key =
		line->path ? xasprintf("%p %d %s", owner, line->number, line->path) : NULL;
	void **index = key ? table_slot(&summer->rows, key, strlen(key)) :
			     table_slot(&summer->rows, &owner, sizeof(owner));

	if (!*index) {
		*vec_push(&summer->profile->rows) = (struct profile_row){
			.function = inlined  ? inlined->symbol.name :
				    function ? function->name :
					       file->whole.name,
			.inlined = inlined,
			.library = function ? function->file->path : file->path,
			.file = line->path,
			.line = line->number,
		};
		*index = (void *)summer->profile->rows.count;
	}
	return &summer->profile->rows.items[(size_t)*index - 1];
}

static u32 number_of_file(struct summer *summer, const struct code_file *file, u64 offset)
{
	u64 key[] = { (size_t)file, offset >> 32 };
	void **number = table_slot(&summer->files, key, sizeof(key));

	*number = *number ?: (void *)summer->files.count;
	return (size_t)*number;
}

/* For the instruction at @offset of @file, or for several that end with it. */
static void add_cost(struct summer *summer, struct profile_row *row, u32 file, u64 offset,
		     u64 nr_runs, struct cost cost)
{
	u64 *runs = id_map_slot(&summer->runs, file, offset);

	*runs += nr_runs;
	row->calls = max(row->calls, *runs);
	cost_add(&row->self, cost);
	row->total = row->self;
}

static const struct function *function_of(struct summer *summer, const struct block_count *count)
{
	bool is_named = place_in_block(&summer->functions->names, count->block, 0).named;

	return is_named ? function_at(summer->functions, count->block) : count->function;
}

static void add_block(struct summer *summer, const struct block_count *count)
{
	const struct graph *graph = summer->functions->names.graph;
	const struct block *block = &graph->blocks[count->block];
	const struct region *region = image_region(graph->image, block->region);
	const struct function *function = function_of(summer, count);
	u64 offset = region->offset + block->offset,
	    last = offset + block->size - block->last_length;
	u32 file = number_of_file(summer, region->file, offset);
	struct source_lines *lines = &summer->source->lines;
	struct profile_row *row = NULL;
	u64 address;

	/* Blocks that overlap lead to the same branch, so no instruction has more runs than that. */
	if (function && !*vec_slot(&summer->is_cut_short, function->id) &&
	    !source_unit_at(lines, region->file, offset, &address) &&
	    !source_unit_at(lines, region->file, last, &address)) {
		u32 *known = vec_slot(&summer->bare_rows, function->id);

		if (!*known) {
			row = find_row(summer, region->file, function, NULL,
				       &(struct source_line){});
			*known = row + 1 - summer->profile->rows.items;
		}
		row = &summer->profile->rows.items[*known - 1];
		add_cost(summer, row, file, last, count->runs,
			 (struct cost){ count->runs * block->nr_instructions,
					count->time + count->waited });
		return;
	}
	for (u32 i = 0; i < block->nr_instructions; i++) {
		struct source_line line = {};
		const struct inlined_copy *copy =
			summer->names_inlined ?
				inlined_copy_at(summer->source, region->file, offset, NULL) :
				NULL;
		const struct inlined_function *inlined = copy ? copy->function : NULL;

		source_line_at(lines, region->file, offset, &line);
		if (!row || row->line != line.number || row->file != line.path ||
		    row->inlined != inlined)
			row = find_row(summer, region->file, function, inlined, &line);
		add_cost(summer, row, file, offset, count->runs,
			 (struct cost){ count->runs,
					time_of_instruction(count, i, block->nr_instructions) });
		offset += graph->lengths[block->lengths + i];
	}
}

void profile_lines(struct profile *profile, struct functions *functions,
		   const struct block_count *counts, size_t nr_counts, struct inlined_code *source,
		   bool names_inlined)
{
	struct summer summer = { profile, functions, source, .names_inlined = names_inlined };

	for (size_t i = 0; i < nr_counts; i++) {
		const struct function *function = function_of(&summer, &counts[i]);

		if (function && functions->names.graph->blocks[counts[i].block].kind < BRANCH_JUMP)
			*vec_slot(&summer.is_cut_short, function->id) = true;
	}
	for (size_t i = 0; i < nr_counts; i++)
		add_block(&summer, &counts[i]);
	table_free(&summer.rows, NULL);
	table_free(&summer.files, NULL);
	vec_free(&summer.is_cut_short);
	vec_free(&summer.bare_rows);
	id_map_free(&summer.runs);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Sums up what the blocks cost by line of source. */
#include "tools/analysis/profile.h"

struct summer {
	struct profile *profile;
	struct inlined_code *source;
	bool names_inlined;
	struct table rows;  /* 1 + the index of each */
	struct table files; /* a number for each 4 GiB of each */
	struct id_map runs; /* of each instruction, which may be in several blocks */
};

static struct profile_row *find_row(struct summer *summer, const struct function *function,
				    const struct inlined_function *inlined,
				    const struct source_line *line)
{
	__autofree char *key = xasprintf("%p %d %s", inlined ?: (const void *)function,
					 line->number, line->path ?: "");
	void **index = table_slot(&summer->rows, key, strlen(key));

	if (!*index) {
		*vec_push(&summer->profile->rows) = (struct profile_row){
			.function = inlined ? inlined->symbol.name : function->name,
			.inlined = inlined,
			.library = function->file->path,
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

static void add_block(struct summer *summer, struct stacks *stacks, const struct block_count *count)
{
	const struct graph *graph = &stacks->timeline->flow.graph;
	u32 id = count->block;
	const struct block *block = &graph->blocks[id];
	const struct region *region = image_region(graph->image, block->region);
	bool is_named = place_in_block(&stacks->functions.names, id, 0).named;
	const struct function *function =
		is_named ? function_at(&stacks->functions, id) : count->function;
	u64 offset = region->offset + block->offset;
	u32 file = number_of_file(summer, region->file, offset);
	struct profile_row *row = NULL;

	for (u32 i = 0; i < block->nr_instructions; i++) {
		u64 *runs = id_map_slot(&summer->runs, file, offset);
		struct source_line line = {};
		const struct inlined_copy *copy =
			summer->names_inlined ?
				inlined_copy_at(summer->source, region->file, offset, NULL) :
				NULL;
		const struct inlined_function *inlined = copy ? copy->function : NULL;

		if (!source_line_at(&summer->source->lines, region->file, offset, &line))
			line = (struct source_line){};
		if (!row || row->line != line.number || row->file != line.path ||
		    row->inlined != inlined)
			row = find_row(summer, function, inlined, &line);
		*runs += count->runs;
		row->calls = max(row->calls, *runs);
		row->self.instructions += count->runs;
		row->self.time += time_of_instruction(count, i, block->nr_instructions);
		row->total = row->self;
		offset += graph->lengths[block->lengths + i];
	}
}

void profile_lines(struct profile *profile, struct block_counts *counts,
		   struct inlined_code *source, bool names_inlined)
{
	struct summer summer = { profile, source, names_inlined, {}, {}, {} };

	for (size_t i = 1; i < counts->all.count; i++)
		add_block(&summer, &counts->stacks, &counts->all.items[i]);
	table_free(&summer.rows, NULL);
	table_free(&summer.files, NULL);
	id_map_free(&summer.runs);
}

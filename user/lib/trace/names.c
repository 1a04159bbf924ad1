// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/trace/names.h"

static struct place place_in_file(struct code_file *file, u64 offset)
{
	const struct symbol *symbol = code_file_symbol(file, offset);

	if (unlikely(symbol->origin)) {
		file = symbol->origin;
		offset += symbol->origin_offset - symbol->offset;
		symbol = code_file_symbol(file, offset);
	}
	return (struct place){ symbol, offset - symbol->offset, symbol != &file->whole };
}

struct place place_in_mapping(const struct mapping *mapping, u64 address)
{
	if (!mapping || !mapping->file)
		return (struct place){};
	return place_in_file(mapping->file, address - mapping->start + mapping->offset);
}

struct place place_at(const struct image *image, const struct space *space, u64 address, u64 time)
{
	return place_in_mapping(image_find_at(image, space, address, time), address);
}

static struct place find(const struct graph *graph, const struct block *block, u32 offset)
{
	const struct region *region = image_region(graph->image, block->region);

	return place_in_file(region->file, region->offset + block->offset + offset);
}

struct place names_look_up(struct names *names, u32 block, u32 offset)
{
	const struct graph *graph = names->graph;

	if (block == NOWHERE)
		return (struct place){};
	if (!vec_slot(&names->by_block, block)->symbol)
		names->by_block.items[block] = find(graph, &graph->blocks[block], 0);
	return offset ? find(graph, &graph->blocks[block], offset) : names->by_block.items[block];
}

bool names_are_read(const struct names *names, u32 id)
{
	const struct block *block = &names->graph->blocks[id];
	const struct region *region;
	const struct symbol *symbol;

	if (id == NOWHERE || (id < names->by_block.count && names->by_block.items[id].symbol))
		return true;
	region = image_region(names->graph->image, block->region);
	/* Only code that changes has symbols that stand for those of another file. */
	if (!region->file->has_symbol_map || !region->overlay)
		return region->file->has_symbol_map;
	symbol = code_file_symbol(region->file, region->offset + block->offset);
	return !symbol->origin || symbol->origin->has_symbol_map;
}

void names_free(struct names *names)
{
	vec_free(&names->by_block);
}

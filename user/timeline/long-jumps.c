// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "timeline/long-jumps.h"

enum verdict {
	UNEXAMINED,
	PLAIN_JUMP,
	LONG_JUMP
};

static const struct region *steady_region(const struct graph *graph, const struct block *block)
{
	const struct region *region = image_region(graph->image, block->region);

	return is_stand_in(block) || region->overlay ? NULL : region;
}

bool is_unnamed_setjmp(const struct graph *graph, u32 id)
{
	const struct block *block = &graph->blocks[id];
	const struct region *region = steady_region(graph, block);

	return region &&
	       isa_saves_caller(block->mode, region_bytes(region), region->size, block->offset);
}

static bool replaces_stack(const struct graph *graph, const struct block *block)
{
	const struct region *region = steady_region(graph, block);

	return region && isa_replaces_stack(block->mode, region_bytes(region) + block->offset,
					    min((u32)block->size, region->size - block->offset));
}

bool examine_jump(struct names *names, u32 block)
{
	u8 *verdict = vec_slot(&names->jumps, block);

	if (*verdict == UNEXAMINED) {
		bool is_long = !place_in_block(names, block, 0).named &&
			       replaces_stack(names->graph, &names->graph->blocks[block]);

		*verdict = is_long ? LONG_JUMP : PLAIN_JUMP;
	}
	return *verdict == LONG_JUMP;
}

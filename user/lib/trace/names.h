/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Says which function a block is in. A struct names is for one thread at a time. */
#ifndef SPT_LIB_TRACE_NAMES_H
#define SPT_LIB_TRACE_NAMES_H

#include "lib/flow/graph.h"

struct place {
	const struct symbol *symbol; /* NULL where there is no code */
	u64 offset;		     /* from its start */
	bool named;		     /* if false, the symbol stands for the whole file */
};

struct names {
	const struct graph *graph;
	VEC(struct place) by_block; /* symbol is NULL until it is asked for */
};

/* @mapping may be NULL. */
struct place place_in_mapping(const struct mapping *mapping, u64 address);
struct place place_at(const struct image *image, const struct space *space, u64 address, u64 time);
struct place names_look_up(struct names *names, u32 block, u32 offset);
/* Whether the symbols for the block @id have been read. Only the views' thread may look it up before. */
bool names_are_read(const struct names *names, u32 id);
void names_free(struct names *names);

/* The place of the byte at @offset in @block. */
static inline struct place place_in_block(struct names *names, u32 block, u32 offset)
{
	if (likely(block < names->by_block.count)) {
		struct place place = names->by_block.items[block];

		place.offset += offset;
		if (likely(place.symbol &&
			   (!offset || (place.named && place.offset < place.symbol->size))))
			return place;
	}
	return names_look_up(names, block, offset);
}

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The functions that the compiler has inlined, and where they lie in blocks. Not thread-safe. */
#ifndef SPT_LIB_CALLS_INLINED_H
#define SPT_LIB_CALLS_INLINED_H

#include "lib/flow/graph.h"
#include "lib/image/source-lines.h"
#include "lib/trace/selection.h"

/* A source function that was inlined. All its inlined copies in one file share this. */
struct inlined_function {
	struct symbol symbol; /* only its names are set */
	char *linker_names[2];
	struct code_file *file;
	struct source_spot declared;
	u32 id; /* its index in inlined_code.functions */
};

/* One inlined copy of a function. A NULL copy stands for code that is not inlined. */
struct inlined_copy {
	const struct inlined_function *function;
	struct inlined_copy *caller;
	u32 depth; /* 1 if it has no caller */
	u32 id;
	struct source_spot call; /* the call that was inlined */
	u32 rank;		 /* scratch space for ordering a block's parts */
};

/* All zeroes to begin with, but for @only. */
struct inlined_code {
	const struct selection *only; /* if set, only the functions that it names are seen */
	struct source_lines lines;
	VEC(struct inlined_function *) functions;
	VEC(struct inlined_copy *) copies;
	struct table functions_by_name;
	struct table functions_by_origin;
	struct table copies_by_scope;
};

/* The innermost copy at @offset. Sets @size, if given, to how many bytes from there share it. */
struct inlined_copy *inlined_copy_at(struct inlined_code *code, struct code_file *file, u64 offset,
				     u64 *size);
/* The source line in @outer for the instruction at @offset, which must lie within @outer. */
struct source_spot line_within_copy(struct inlined_code *code, struct code_file *file, u64 offset,
				    const struct inlined_copy *outer);
void inlined_code_free(struct inlined_code *code);

/* All the instructions of a block that have the same innermost copy. */
struct block_part {
	const struct inlined_copy *copy;
	u32 instructions;
	u32 rank;
};

/*
 * Compilers interleave inlined instructions with those of the caller. @parts regroups them: each
 * copy is next to the copies nested in it, and the part with the block's last instruction is last.
 */
struct inlined_block {
	u32 nr_parts; /* 0 if nothing in the block was inlined */
	const struct inlined_copy *last;
	struct block_part parts[];
};

/* The caller sets the first two members, and zeroes the rest. */
struct inlined_blocks {
	struct inlined_code *code;
	const struct graph *graph;
	VEC(const struct inlined_block *) by_block;
};

const struct inlined_block *inlined_block_learn(struct inlined_blocks *blocks, u32 id);
/* The innermost copy at the byte at @offset in the block @id. */
struct inlined_copy *inlined_copy_in_block(struct inlined_blocks *blocks, u32 id, u32 offset,
					   u64 *size);
void inlined_blocks_free(struct inlined_blocks *blocks);

static inline const struct inlined_block *inlined_block(struct inlined_blocks *blocks, u32 id)
{
	if (likely(id < blocks->by_block.count && blocks->by_block.items[id]))
		return blocks->by_block.items[id];
	return inlined_block_learn(blocks, id);
}

static inline u32 copy_depth(const struct inlined_copy *copy)
{
	return copy ? copy->depth : 0;
}

/* @copy itself or the one around it that has at most this depth. */
static inline const struct inlined_copy *copy_at_depth(const struct inlined_copy *copy, u32 depth)
{
	while (copy && copy->depth > depth)
		copy = copy->caller;
	return copy;
}

/* Whether @copy is @outer, or lies inside it. */
static inline bool copy_is_within(const struct inlined_copy *copy, const struct inlined_copy *outer)
{
	return copy_at_depth(copy, copy_depth(outer)) == outer;
}

/* The innermost copy that holds both. */
static inline const struct inlined_copy *copy_around_both(const struct inlined_copy *a,
							  const struct inlined_copy *b)
{
	while (a && b && a != b) {
		if (a->depth >= b->depth)
			a = a->caller;
		else
			b = b->caller;
	}
	return a == b ? a : NULL;
}

#endif

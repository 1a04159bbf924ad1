/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The functions that the compiler has inlined, and where they lie in blocks. For one thread only. */
#ifndef SPT_LIB_CALLS_INLINED_H
#define SPT_LIB_CALLS_INLINED_H

#include "lib/flow/graph.h"
#include "lib/image/source-lines.h"
#include "lib/trace/selection.h"

/* A function of the source. All its copies in one file share it. */
struct inlined_function {
	struct symbol symbol; /* only its names are set */
	char *linker_names[2];
	struct code_file *file;
	struct source_spot declared;
	u32 id; /* its index in inlined_code.functions */
};

/* One place into which a function was inlined. NULL stands for the code around all copies. */
struct inlined_copy {
	const struct inlined_function *function;
	struct inlined_copy *caller;
	u32 depth; /* 1 if it has no caller */
	u32 id;
	struct source_spot call; /* that it replaces */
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

/* The innermost copy at @offset. If @size is given, so many bytes from there have the same one. */
struct inlined_copy *inlined_copy_at(struct inlined_code *code, struct code_file *file, u64 offset,
				     u64 *size);
/* The line at @offset in the source of @outer, which holds that instruction. */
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
 * Compilers mix the instructions of a copy with those around it. The parts undo that: a copy and
 * those inside it come together, and the part that has the block's last instruction is the last.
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
	while (copy_depth(copy) > depth)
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

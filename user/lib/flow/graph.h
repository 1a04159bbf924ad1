/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The basic blocks that the trace has reached, built on demand and shared by all decoding threads.
 * A block is a place in a region, not an address, so all processes that map the code share it.
 *
 * Adding a block takes a lock. Finding and reading one does not: a block never moves, and is
 * complete before its number is published.
 */
#ifndef SPT_LIB_FLOW_GRAPH_H
#define SPT_LIB_FLOW_GRAPH_H

#include <pthread.h>
#include <stdatomic.h>

#include "lib/image/image.h"
#include "lib/isa/isa.h"

/* Block 0 stands for every address at which there is no instruction to run. */
#define NOWHERE 0

enum edge {
	EDGE_ONWARD, /* to the next instruction; for a call, where it returns */
	EDGE_TAKEN,
};

/*
 * Where code changes over time, edges and addresses lead to a versioned block: a placeholder that
 * has no instructions and is valid at all times. The walker replaces it with the version of the
 * code that ran at that time, whose own edges are ordinary ones.
 */
enum block_origin {
	BLOCK_STEADY, /* code that never changes, or a versioned block */
	BLOCK_VERSION,
	BLOCK_PATCHED, /* one patched instruction; graph.lengths has its length, then its bytes */
};

struct block {
	_Atomic u32 next[2]; /* by edge; see graph_follow() */
	u32 region;
	u32 offset;
	u32 lengths; /* index in graph.lengths of its first instruction's length */
	s32 displacement;
	u16 size;
	u8 nr_instructions;
	u8 last_length;
	u8 kind;	  /* enum branch_kind, of the last instruction */
	u8 mode;	  /* enum code_mode */
	bool partial : 1; /* see graph_prefix() */
	bool halts : 1;	  /* its last instruction waits for an interrupt */
	u8 origin : 2;	  /* enum block_origin */
	u8 traits : 6;	  /* enum branch_trait, of the last instruction */
};

struct version {
	u32 block;
	struct period period;
};

struct graph {
	const struct image *image;
	u64 code_size; /* of the whole image */
	u32 max_blocks;
	struct block *blocks;
	u8 *lengths;
	pthread_mutex_t lock; /* for all below, and for adding to the two arrays above */
	_Atomic u32 nr_blocks;
	_Atomic bool is_full; /* from then on, new code is NOWHERE */
	u32 nr_lengths;
	struct block_index *_Atomic index;
	struct table versions; /* by their place and their patched bytes */
};

void graph_init(struct graph *graph, const struct image *image);
void graph_free(struct graph *graph);

/* The size of an array with @each bytes for every possible block. */
static inline size_t size_by_block(const struct graph *graph, size_t each)
{
	return graph->max_blocks * each;
}

u32 graph_find(struct graph *graph, const struct space *space, u64 address, enum code_mode mode);
u32 graph_link(struct graph *graph, u32 id, enum edge edge);
/* The first @size bytes of a block, as a block. NOWHERE if an instruction does not end there. */
u32 graph_prefix(struct graph *graph, u32 id, u32 size);
struct version graph_version(struct graph *graph, u32 versioned, u64 time);
/* image_read() for bytes of the block @id, which starts at @start: as they were when it ran. */
size_t graph_read(const struct graph *graph, const struct space *space, u32 id, u64 start,
		  u64 address, u8 *bytes, size_t size);

/* Whether @block is a placeholder for code that changes. Also true of NOWHERE. */
static inline bool is_versioned(const struct block *block)
{
	return !block->nr_instructions;
}

/* NOWHERE also if only the address space can say where the edge leads; see image_common_target(). */
static inline u32 graph_follow(struct graph *graph, u32 id, enum edge edge)
{
	u32 next = atomic_load_explicit(&graph->blocks[id].next[edge], memory_order_acquire);

	return likely(next) ? next : graph_link(graph, id, edge);
}

/* Where its last instruction begins. */
static inline u32 branch_offset(const struct block *block)
{
	return block->size - block->last_length;
}

/* How far an edge leads from the start of its block. */
static inline s64 edge_distance(const struct block *block, enum edge edge)
{
	return block->size + (edge == EDGE_TAKEN ? (s64)block->displacement : 0);
}

/* The edge that a block takes when it needs no trace. */
static inline enum edge only_edge(const struct block *block)
{
	return is_direct_branch(block->kind) ? EDGE_TAKEN : EDGE_ONWARD;
}

#endif

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "base/message.h"
#include "flow/graph.h"

#define MAX_BLOCK_INSTRUCTIONS 255
#define MAX_LENGTHS	       (16 * MAX_BLOCKS)
#define FIRST_INDEX_SIZE       4096

void graph_init(struct graph *graph, const struct image *image)
{
	*graph = (struct graph){
		.image = image,
		.blocks = xreserve(MAX_BLOCKS * sizeof(struct block)),
		.lengths = xreserve(MAX_LENGTHS),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.nr_blocks = 1,
		.index = xcalloc(FIRST_INDEX_SIZE, sizeof(u32)),
		.index_size = FIRST_INDEX_SIZE,
	};
	graph->blocks[NOWHERE].kind = BRANCH_INVALID;
}

void graph_free(struct graph *graph)
{
	unreserve(graph->blocks, MAX_BLOCKS * sizeof(struct block));
	unreserve(graph->lengths, MAX_LENGTHS);
	free(graph->index);
}

static bool same_place(const struct block *a, const struct block *b)
{
	return a->offset == b->offset && a->region == b->region && a->mode == b->mode &&
	       a->partial == b->partial && (!a->partial || a->size == b->size);
}

static u32 *index_slot(const struct graph *graph, const struct block *place)
{
	u32 hash = ((u64)place->region << 32 | place->offset) * GOLDEN_RATIO_64 >>
		   (64 - __builtin_ctz(graph->index_size));

	for (;; hash++) {
		u32 *slot = &graph->index[hash & (graph->index_size - 1)];

		if (!*slot || same_place(&graph->blocks[*slot], place))
			return slot;
	}
}

static void grow_index(struct graph *graph)
{
	free(graph->index);
	graph->index_size *= 4;
	graph->index = xcalloc(graph->index_size, sizeof(u32));
	for (u32 id = 1; id < graph->nr_blocks; id++)
		*index_slot(graph, &graph->blocks[id]) = id;
}

static u32 add_block(struct graph *graph, const struct block *block, u32 *slot)
{
	u32 id = graph->nr_blocks++;

	if (graph->nr_blocks == MAX_BLOCKS ||
	    graph->nr_lengths > MAX_LENGTHS - MAX_BLOCK_INSTRUCTIONS)
		die("the trace runs through more code than the limit of %llu blocks; decode it in parts with --time",
		    MAX_BLOCKS);
	graph->blocks[id] = *block;
	*slot = id;
	if (2 * graph->nr_blocks > graph->index_size)
		grow_index(graph);
	return id;
}

/* Bad bytes end the block before them: they matter only if the flow gets there. */
static void decode_block(struct graph *graph, struct block *block, const u8 *bytes, size_t size,
			 unsigned int limit)
{
	block->lengths = graph->nr_lengths;
	while (block->kind == BRANCH_NONE && block->nr_instructions < limit) {
		struct instruction insn =
			isa_decode(block->mode, bytes + block->size, size - block->size);

		if (insn.kind == BRANCH_INVALID)
			break;
		graph->lengths[graph->nr_lengths++] = insn.length;
		block->nr_instructions++;
		block->size += insn.length;
		block->last_length = insn.length;
		block->kind = insn.kind;
		block->displacement = insn.displacement;
	}
}

/* Builds from @bytes, if the block is not there yet. */
static u32 find_or_build(struct graph *graph, struct block block, const u8 *bytes, size_t size,
			 unsigned int limit)
{
	u32 *slot, id;

	pthread_mutex_lock(&graph->lock);
	slot = index_slot(graph, &block);
	id = *slot;
	if (!id) {
		if (!block.partial)
			decode_block(graph, &block, bytes, size, limit);
		if (block.nr_instructions)
			id = add_block(graph, &block, slot);
	}
	pthread_mutex_unlock(&graph->lock);
	return id;
}

static u32 find_in_region(struct graph *graph, const struct region *region, u64 offset,
			  enum code_mode mode)
{
	if (offset >= region->size)
		return NOWHERE;
	return find_or_build(
		graph, (struct block){ .region = region->id, .offset = offset, .mode = mode },
		region_bytes(region) + offset, region->size - offset, MAX_BLOCK_INSTRUCTIONS);
}

u32 graph_find(struct graph *graph, const struct space *space, u64 address, enum code_mode mode)
{
	const struct mapping *mapping = image_find(graph->image, space, address);
	const struct region *region = mapping ? mapping->region : NULL;
	u8 bytes[MAX_INSTRUCTION_SIZE];
	u64 offset;
	u32 id;

	if (!region)
		return NOWHERE;
	offset = address - mapping->start;
	id = find_in_region(graph, region, offset, mode);
	if (id || region->size - offset >= sizeof(bytes))
		return id;
	/* The instruction may go on in the next mapping. */
	return find_or_build(
		graph, (struct block){ .region = region->id, .offset = offset, .mode = mode },
		bytes, image_read(graph->image, space, address, bytes, sizeof(bytes)), 1);
}

u32 graph_link(struct graph *graph, u32 id, enum edge edge)
{
	struct block *block = &graph->blocks[id];
	u32 next = find_in_region(graph, image_region(graph->image, block->region),
				  block->offset + edge_distance(block, edge), block->mode);

	if (next)
		atomic_store_explicit(&block->next[edge], next, memory_order_release);
	return next;
}

u32 graph_prefix(struct graph *graph, u32 id, u32 size)
{
	const struct block *whole = &graph->blocks[id];
	struct block prefix = {
		.region = whole->region,
		.offset = whole->offset,
		.lengths = whole->lengths,
		.mode = whole->mode,
		.partial = true,
	};

	while (prefix.size < size) {
		prefix.last_length = graph->lengths[prefix.lengths + prefix.nr_instructions++];
		prefix.size += prefix.last_length;
	}
	return prefix.size == size ? find_or_build(graph, prefix, NULL, 0, 0) : NOWHERE;
}

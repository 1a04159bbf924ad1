// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/flow/graph.h"

#define MAX_BLOCK_INSTRUCTIONS 255
#define FIRST_INDEX_SIZE       4096
/* Arrays indexed by block are reserved at full size, so the limit depends on the code's size. */
#define MIN_BLOCK_LIMIT BIT(22)
#define MAX_BLOCK_LIMIT BIT(26)
/* Safe estimates: compiled blocks average more bytes and fewer instructions than this. */
#define BYTES_PER_BLOCK	  16
#define LENGTHS_PER_BLOCK 16

/*
 * A hash table of blocks by region and offset, with open addressing. A slot has the hash of the place
 * above the block's number, so that a search seldom has to load the wrong block.
 */
struct block_index {
	struct block_index *smaller; /* kept, since another thread may still be searching it */
	u32 size;
	_Atomic u64 slots[];
};

static struct block_index *new_index(struct block_index *smaller, u32 size)
{
	struct block_index *index = xcalloc(1, sizeof(*index) + size * sizeof(*index->slots));

	index->smaller = smaller;
	index->size = size;
	return index;
}

void graph_init(struct graph *graph, const struct image *image)
{
	*graph = (struct graph){
		.image = image,
		.lock = PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP,
		.nr_blocks = 1,
		.index = new_index(NULL, FIRST_INDEX_SIZE),
	};
	vec_for_each(region, &image->regions)
		graph->code_size += (*region)->size;
	graph->max_blocks =
		min(MIN_BLOCK_LIMIT + graph->code_size / BYTES_PER_BLOCK, MAX_BLOCK_LIMIT);
	graph->blocks = xreserve(size_by_block(graph, sizeof(struct block)));
	graph->lengths = xreserve(size_by_block(graph, LENGTHS_PER_BLOCK));
	graph->blocks[NOWHERE].kind = BRANCH_INVALID;
}

void graph_free(struct graph *graph)
{
	unreserve(graph->blocks, size_by_block(graph, sizeof(struct block)));
	unreserve(graph->lengths, size_by_block(graph, LENGTHS_PER_BLOCK));
	for (struct block_index *index = graph->index, *smaller; index; index = smaller) {
		smaller = index->smaller;
		free(index);
	}
	table_free(&graph->versions, NULL);
}

static bool same_place(const struct block *a, const struct block *b)
{
	return a->offset == b->offset && a->region == b->region && a->mode == b->mode &&
	       a->partial == b->partial && (!a->partial || a->size == b->size);
}

static u32 hash_place(const struct block *place)
{
	return ((u64)place->region << 32 | place->offset) * GOLDEN_RATIO_64 >> 32;
}

static u32 first_slot(const struct block_index *index, u32 hash)
{
	return (u64)hash * index->size >> 32;
}

static u32 look_up(const struct graph *graph, const struct block *place)
{
	const struct block_index *index = graph->index;
	u32 hash = hash_place(place);

	for (u32 i = first_slot(index, hash);; i++) {
		u64 slot = index->slots[i & (index->size - 1)];

		if (!slot || (slot >> 32 == hash && same_place(&graph->blocks[(u32)slot], place)))
			return slot;
	}
}

static void fill_slot(struct block_index *index, u64 slot)
{
	u32 i = first_slot(index, slot >> 32);

	while (index->slots[i & (index->size - 1)])
		i++;
	atomic_store_explicit(&index->slots[i & (index->size - 1)], slot, memory_order_release);
}

static void add_to_index(struct graph *graph, u32 id)
{
	struct block_index *index = graph->index, *larger;

	fill_slot(index, (u64)hash_place(&graph->blocks[id]) << 32 | id);
	if (2 * id < index->size)
		return;
	larger = new_index(index, 4 * index->size);
	for (u32 i = 0; i < index->size; i++)
		if (index->slots[i])
			fill_slot(larger, index->slots[i]);
	graph->index = larger;
}

/* Needs the lock. A prefix has no @lengths of its own. */
static u32 add_block(struct graph *graph, struct block block, const u8 *lengths, size_t count)
{
	u32 id = graph->nr_blocks;

	if (id + 1 == graph->max_blocks ||
	    graph->nr_lengths + count > size_by_block(graph, LENGTHS_PER_BLOCK))
		graph->is_full = true;
	if (graph->is_full)
		return NOWHERE;
	if (!block.partial)
		block.lengths = graph->nr_lengths;
	memcpy(graph->lengths + graph->nr_lengths, lengths, count);
	graph->nr_lengths += count;
	graph->blocks[id] = block;
	atomic_store_explicit(&graph->nr_blocks, id + 1, memory_order_release);
	return id;
}

/* The block ends before an invalid instruction, which is an error only if execution reaches it. */
static void decode_block(struct block *block, const u8 *bytes, size_t size, unsigned int limit,
			 u8 *lengths)
{
	while (block->kind == BRANCH_NONE && !block->halts && block->nr_instructions < limit) {
		struct instruction insn = isa_decode(block->mode, bytes + block->size,
						     size - block->size, block->last_length);

		if (insn.kind == BRANCH_INVALID)
			break;
		lengths[block->nr_instructions++] = insn.length;
		block->halts = isa_halts(block->mode, bytes + block->size, insn.length);
		block->size += insn.length;
		block->last_length = insn.length;
		block->kind = insn.kind;
		block->traits = insn.traits;
		block->displacement = insn.displacement;
	}
}

/* Builds from @bytes, if the block is not there yet. */
static u32 find_or_build(struct graph *graph, struct block block, const u8 *bytes, size_t size,
			 unsigned int limit, bool may_stand_in)
{
	u8 lengths[MAX_BLOCK_INSTRUCTIONS];
	u32 id = look_up(graph, &block);

	if (id)
		return id;
	if (!block.partial)
		decode_block(&block, bytes, size, limit, lengths);
	if (!block.nr_instructions && !may_stand_in)
		return NOWHERE;
	pthread_mutex_lock(&graph->lock);
	/* Another thread may have been quicker. */
	id = look_up(graph, &block);
	if (!id) {
		id = add_block(graph, block, lengths, block.partial ? 0 : block.nr_instructions);
		if (id)
			add_to_index(graph, id);
	}
	pthread_mutex_unlock(&graph->lock);
	return id;
}

static u32 find_in_region(struct graph *graph, const struct region *region, u64 offset,
			  enum code_mode mode)
{
	u64 steady = U64_MAX;

	if (offset >= region->size)
		return NOWHERE;
	if (region->overlay)
		steady = overlay_steady_size(region->overlay, region->address + offset);
	return find_or_build(graph,
			     (struct block){ .region = region->id, .offset = offset, .mode = mode },
			     region_bytes(region) + offset, min(region->size - offset, steady),
			     MAX_BLOCK_INSTRUCTIONS, steady < MAX_INSTRUCTION_SIZE);
}

u32 graph_find(struct graph *graph, const struct space *space, u64 address, enum code_mode mode)
{
	const struct mapping *mapping = image_find_code(graph->image, space, address);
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
		bytes, image_read(graph->image, space, address, bytes, sizeof(bytes)), 1, false);
}

/* The block at @offset from the start of @region, which need not be in it. */
static u32 find_beyond_region(struct graph *graph, const struct region *region, u64 offset,
			      enum code_mode mode)
{
	u64 address;
	const struct space *space = image_common_target(graph->image, region, offset, &address);

	return space && address == wrap_address(mode, address) ?
		       graph_find(graph, space, address, mode) :
		       NOWHERE;
}

u32 graph_link(struct graph *graph, u32 id, enum edge edge)
{
	struct block *block = &graph->blocks[id];
	u64 offset = block->offset + edge_distance(block, edge);
	const struct region *region;
	u32 next;

	if (is_versioned(block))
		return NOWHERE;
	region = image_region(graph->image, block->region);
	next = find_in_region(graph, region, offset, block->mode);
	if (!next)
		next = find_beyond_region(graph, region, offset, block->mode);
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
	return prefix.size == size ? find_or_build(graph, prefix, NULL, 0, 0, false) : NOWHERE;
}

/* If @bytes are patched, the version holds only their first instruction. */
static u32 find_version(struct graph *graph, struct block block, const u8 *bytes, size_t size)
{
	bool patched = block.origin == BLOCK_PATCHED;
	struct {
		u32 place[4];
		u8 bytes[MAX_INSTRUCTION_SIZE + 1];
	} key = { { block.region, block.offset, block.mode, block.origin }, {} };
	u8 lengths[MAX_BLOCK_INSTRUCTIONS];
	void **known;
	u32 id;

	memcpy(key.bytes, bytes, patched ? size : 0);
	pthread_mutex_lock(&graph->lock);
	known = table_slot(&graph->versions, &key, sizeof(key));
	id = (size_t)*known;
	if (!id && !graph->is_full)
		decode_block(&block, bytes, size, patched ? 1 : MAX_BLOCK_INSTRUCTIONS, lengths);
	if (block.nr_instructions) {
		memcpy(lengths + 1, bytes, patched ? block.size : 0);
		id = add_block(graph, block, lengths,
			       patched ? 1 + block.size : block.nr_instructions);
		*known = (void *)(size_t)id;
	}
	pthread_mutex_unlock(&graph->lock);
	return id;
}

struct version graph_version(struct graph *graph, u32 versioned, u64 time)
{
	const struct block *place = &graph->blocks[versioned];
	const struct region *region = image_region(graph->image, place->region);
	const struct overlay *overlay = region->overlay;
	struct block block = { .mode = place->mode, .origin = BLOCK_VERSION };
	u64 address = region->address + place->offset, size;
	struct version version = { .block = NOWHERE };
	u8 bytes[MAX_INSTRUCTION_SIZE];

	region = overlay_find(overlay, address, time, &version.period)->region;
	if (!region || address - region->address >= region->size)
		return version;
	block.region = region->id;
	block.offset = address - region->address;
	size = region->size - block.offset;
	version.block = find_version(graph, block, region_bytes(region) + block.offset,
				     min(size, overlay_unpatched_size(overlay, address)));
	if (version.block)
		return version;

	size = min(size, (u64)sizeof(bytes));
	memcpy(bytes, region_bytes(region) + block.offset, size);
	overlay_apply_patches(overlay, address, bytes, size, time, &version.period);
	block.origin = BLOCK_PATCHED;
	version.block = find_version(graph, block, bytes, size);
	return version;
}

size_t graph_read(const struct graph *graph, const struct space *space, u32 id, u64 start,
		  u64 address, u8 *bytes, size_t size)
{
	const struct block *block = &graph->blocks[id];
	const struct region *region = image_region(graph->image, block->region);
	const u8 *from = region_bytes(region) + block->offset;

	if (!region->overlay || block->size > region->size - block->offset)
		return image_read(graph->image, space, address, bytes, size);
	if (block->origin == BLOCK_PATCHED)
		from = graph->lengths + block->lengths + 1;
	size = min(size, (size_t)(start + block->size - address));
	memcpy(bytes, from + (address - start), size);
	return size;
}

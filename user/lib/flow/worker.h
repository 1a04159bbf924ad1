/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One decoding thread's state, and the lookup of blocks by address between parsing and walking. */
#ifndef SPT_LIB_FLOW_WORKER_H
#define SPT_LIB_FLOW_WORKER_H

#include "lib/flow/flow.h"

#define ADDRESS_CACHE_BITS 15
#define REGION_CACHE_SIZE  64
#define VERSION_CACHE_SIZE 1024

/* The thread and the address space from one trace event on. */
struct context_range {
	u32 trace_event;
	struct context context;
};

/* The blocks that open calls will return to. The bottom entry is always NOWHERE. */
struct return_stack {
	VEC(u32) blocks;
};

struct cached_address {
	u64 address;
	u32 tag; /* see address_tag(); never 0 */
	u32 block;
};

struct cached_region {
	const struct space *space;
	u32 region;
	u64 start;
};

struct cached_version {
	u32 versioned;
	struct version version;
};

struct flow_worker {
	struct flow *flow;
	const struct chunk *chunk;
	bool for_trials;
	u64 silent_loop; /* see struct flow_batch */
	struct segment segment;
	VEC(struct context_range) context_ranges; /* ends with a sentinel */
	VEC(u32) intervals; /* index of the first trace event of each sync interval */
	VEC(bool) has_gap;  /* by interval: a lane has failed in it */
	struct return_stack returns[NR_LANES];
	VEC(struct flow_batch) drafts; /* by interval; see path_log_draft() */
	struct return_stack trial_returns;
	struct return_stack version_returns;
	struct cached_version versions[VERSION_CACHE_SIZE];
	struct cached_region regions[REGION_CACHE_SIZE];
	struct cached_address addresses[BIT(ADDRESS_CACHE_BITS)];
};

/* Fills in @context_ranges, @intervals and the block of each target, from the parsed segment. */
void worker_resolve(struct flow_worker *worker);

/* The index of the trace event that ends @interval. */
static inline u32 closing_event(const struct flow_worker *worker, u32 interval)
{
	return interval + 1 < worker->intervals.count ? worker->intervals.items[interval + 1] :
							worker->segment.trace_events.count - 1;
}

static inline u32 address_tag(const struct space *space, enum code_mode mode)
{
	return space->id * NR_CODE_MODES + mode + 1;
}

/* worker_find() for a hot loop, which computes @tag once and keeps it in a register. */
static inline u32 worker_find_tagged(struct flow_worker *worker, const struct space *space,
				     u64 address, enum code_mode mode, u32 tag)
{
	struct cached_address *cached =
		&worker->addresses[address * GOLDEN_RATIO_64 >> (64 - ADDRESS_CACHE_BITS)];

	if (unlikely(cached->address != address || cached->tag != tag))
		*cached = (struct cached_address){
			address, tag, graph_find(&worker->flow->graph, space, address, mode)
		};
	return cached->block;
}

static inline u32 worker_find(struct flow_worker *worker, const struct space *space, u64 address,
			      enum code_mode mode)
{
	return worker_find_tagged(worker, space, address, mode, address_tag(space, mode));
}

/* The reverse of worker_find(). Fails if @space does not have the block. */
static inline bool worker_locate(struct flow_worker *worker, const struct space *space, u32 id,
				 u64 *address)
{
	const struct graph *graph = &worker->flow->graph;
	const struct block *block = &graph->blocks[id];
	struct cached_region *cached = &worker->regions[block->region % REGION_CACHE_SIZE];

	if (unlikely(cached->region != block->region || cached->space != space)) {
		if (!image_locate(graph->image, space, block->region, &cached->start))
			return false;
		cached->space = space;
		cached->region = block->region;
	}
	*address = cached->start + block->offset;
	return true;
}

#endif

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdint.h>

#include "lib/flow/memo.h"

/* Keeps the count of instructions within its field, and ends loops that need no trace. */
#define MAX_LEAP_BLOCKS 64
#define MAX_LEAP_DEPTH	8

struct explorer {
	struct graph *graph;
	u64 bits;
	u32 block;
	u32 nr_bits;
	u32 nr_examined; /* bits on which the outcome depends */
	u32 instructions;
	u32 depth;
	u32 returns[MAX_LEAP_DEPTH];
	bool used_trace; /* the last block did */
	bool to_caller;
	bool to_target;
	u32 size; /* of a measured leap's code */
	u8 traits;
};

static u32 follow(const struct explorer *explorer, enum edge edge)
{
	u32 next = graph_follow(explorer->graph, explorer->block, edge);

	return next < MEMO_LAST_ROW ? next : NOWHERE;
}

static bool push(struct explorer *explorer)
{
	u32 caller = follow(explorer, EDGE_ONWARD);

	if (!caller || explorer->depth == MAX_LEAP_DEPTH)
		return false;
	explorer->returns[explorer->depth++] = caller;
	return true;
}

/* Runs one block, if the leap can hold it. */
static bool explore(struct explorer *explorer)
{
	const struct block *block = &explorer->graph->blocks[explorer->block];
	bool takes_bit = block->kind == BRANCH_CONDITIONAL || block->kind == BRANCH_RETURN;
	bool bit = explorer->bits << explorer->nr_bits >> 63;
	u32 next = NOWHERE;

	/* The clocks must see a halt, so the walker lists it. */
	if (block->halts || (takes_bit && explorer->nr_bits == MEMO_BITS))
		return false;
	explorer->nr_bits += takes_bit;
	explorer->nr_examined = explorer->nr_bits;
	if ((block->kind == BRANCH_CALL || block->kind == BRANCH_INDIRECT_CALL) && !push(explorer))
		return false;

	if (block->kind == BRANCH_RETURN) {
		if (!bit)
			return false;
		if (explorer->depth)
			next = explorer->returns[--explorer->depth];
		else
			explorer->to_caller = true;
	} else if (block->kind == BRANCH_CONDITIONAL) {
		next = follow(explorer, bit);
	} else if (needs_trace(block->kind)) {
		explorer->to_target = true;
	} else {
		next = follow(explorer, only_edge(block));
	}
	explorer->block = next;
	explorer->instructions += block->nr_instructions;
	explorer->used_trace = needs_trace(block->kind);
	return next || explorer->to_caller || explorer->to_target;
}

static struct leap pack(const struct explorer *explorer)
{
	bool runs_on = !explorer->used_trace || explorer->to_target;

	return (struct leap){
		.next = explorer->block,
		.returns_to = explorer->returns[0],
		.instructions = explorer->instructions,
		.to_caller = -explorer->to_caller,
		.to_target = -explorer->to_target,
		.stack_bytes = ((int)explorer->depth - explorer->to_caller) * (int)sizeof(u32),
		.cue_bytes = explorer->to_target * sizeof(struct cue),
		.reach = BIT_WIDTH * explorer->nr_bits + runs_on,
	};
}

static void publish(struct graph *graph, struct leap *entries, size_t count,
		    const struct leap *leap)
{
	pthread_mutex_lock(&graph->lock);
	for (struct leap *entry = entries; entry < entries + count; entry++) {
		if (entry->reach)
			continue;
		memcpy(entry, leap, offsetof(struct leap, reach));
		__atomic_store_n(&entry->reach, leap->reach, __ATOMIC_RELEASE);
	}
	pthread_mutex_unlock(&graph->lock);
}

/* The leap holds whatever the bits that were not examined are. */
static void remember(struct leap *memo, const struct explorer *explorer, u32 block,
		     const struct leap *leap)
{
	publish(explorer->graph,
		memo_entry(memo, block, explorer->bits & ~(U64_MAX >> explorer->nr_examined)),
		BIT(MEMO_BITS - explorer->nr_examined), leap);
}

void memo_learn(struct leap *memo, struct graph *graph, u32 block, u64 bits)
{
	struct explorer explorer = { .graph = graph, .bits = bits, .block = block };
	struct leap leap = {};
	bool any_trace = false;

	if (block == NOWHERE || block >= MEMO_LAST_ROW)
		return;
	for (int i = 0; i < MAX_LEAP_BLOCKS && explorer.block && explore(&explorer); i++) {
		any_trace |= explorer.used_trace;
		if (explorer.depth <= 1)
			leap = pack(&explorer);
	}
	/* Leaps that never come to need the trace could go round for ever. */
	if (any_trace && leap.reach)
		remember(memo, &explorer, block, &leap);
}

/* Runs an indirect branch, and finds where it leads if it has no cue. */
static bool explore_indirect(struct explorer *explorer, const struct block *block)
{
	u32 next = NOWHERE;

	if (block->kind == BRANCH_RETURN && block->traits == TRAIT_POPS) {
		if (explorer->depth)
			next = explorer->returns[--explorer->depth];
		else
			explorer->to_caller = true;
	} else if (block->traits & ~TRAIT_RELATIVE) {
		return false;
	} else if (block->traits) {
		next = follow(explorer, EDGE_TAKEN);
		if (!next)
			return false;
	}
	if (block->kind == BRANCH_INDIRECT_CALL && !push(explorer))
		return false;
	explorer->block = next;
	explorer->traits = block->traits;
	explorer->to_target = true;
	explorer->instructions += block->nr_instructions;
	return true;
}

static bool explore_measured(struct explorer *explorer)
{
	const struct block *block = &explorer->graph->blocks[explorer->block];

	explorer->size += block->size;
	if (explorer->to_target || explorer->size / 2 > UINT8_MAX)
		return false;
	return block->kind > BRANCH_CONDITIONAL ? explore_indirect(explorer, block) :
						  explore(explorer);
}

void memo_learn_measured(struct leap *memo, struct graph *graph, u32 block, u64 bits)
{
	struct explorer explorer = { .graph = graph, .bits = bits, .block = block };
	struct leap leap = {};

	if (block == NOWHERE || block >= MEMO_LAST_ROW)
		return;
	while (explore_measured(&explorer)) {
		if (explorer.depth > 1)
			continue;
		leap = pack(&explorer);
		leap.traits = explorer.traits;
		leap.halfwords = explorer.size / 2;
		leap.reach |= CUE_IS_TARGET;
	}
	if (leap.reach)
		remember(memo, &explorer, block, &leap);
}

size_t memo_retrace(const struct leap *memo, struct graph *graph, u32 index, bool measured,
		    u32 hops[MAX_HOPS])
{
	struct explorer explorer = {
		.graph = graph,
		.bits = (u64)index << (64 - MEMO_BITS),
		.block = index >> MEMO_BITS,
	};
	size_t count = 0;

	while (explorer.instructions < memo[index].instructions && count < MAX_HOPS) {
		hops[count++] = explorer.block;
		(measured ? explore_measured : explore)(&explorer);
	}
	return count;
}

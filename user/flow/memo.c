// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "flow/memo.h"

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
	u64 ending;	 /* a LEAP_TO flag */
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

	if (takes_bit && explorer->nr_bits == MEMO_BITS)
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
			explorer->ending = LEAP_TO_CALLER;
	} else if (block->kind == BRANCH_CONDITIONAL) {
		next = follow(explorer, bit);
	} else if (needs_trace(block->kind)) {
		explorer->ending = LEAP_TO_TARGET;
	} else {
		next = follow(explorer, only_edge(block));
	}
	explorer->block = next;
	explorer->instructions += block->nr_instructions;
	explorer->used_trace = needs_trace(block->kind);
	return next || explorer->ending;
}

static u64 pack(const struct explorer *explorer)
{
	bool runs_on = !explorer->used_trace || explorer->ending == LEAP_TO_TARGET;
	u64 leap = (BIT_WIDTH * explorer->nr_bits + runs_on) | explorer->ending |
		   (u64)explorer->instructions << LEAP_INSTRUCTIONS_SHIFT |
		   (u64)explorer->block << LEAP_NEXT_SHIFT;

	if (explorer->depth)
		leap |= LEAP_PUSHES | (u64)explorer->returns[0] << LEAP_RETURN_SHIFT;
	return leap;
}

u64 memo_learn(_Atomic u64 *memo, struct graph *graph, u32 block, u64 bits)
{
	struct explorer explorer = { .graph = graph, .bits = bits, .block = block };
	bool any_trace = false;
	size_t first, count;
	u64 leap = 0;

	if (block == NOWHERE || block >= MEMO_LAST_ROW)
		return 0;
	for (int i = 0; i < MAX_LEAP_BLOCKS && !explorer.ending && explore(&explorer); i++) {
		any_trace |= explorer.used_trace;
		if (explorer.depth <= 1)
			leap = pack(&explorer);
	}
	/* Leaps that never come to need the trace could go round for ever. */
	if (!any_trace)
		return 0;

	count = BIT(MEMO_BITS - explorer.nr_examined);
	first = memo_index(block, bits) & ~(count - 1);
	for (size_t i = first; i < first + count; i++)
		atomic_store_explicit(&memo[i], leap, memory_order_release);
	return leap;
}

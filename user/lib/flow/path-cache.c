// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/mman.h>

#include "lib/flow/path-cache.h"

/* Keeps the count of instructions within its field, and ends loops that need no trace. */
#define MAX_PATH_BLOCKS 64
#define MAX_PATH_DEPTH	8
/*
 * The first DENSE_ROWS rows use huge pages. Later rows, which only a large program has, use small
 * pages and are filled only after their block has missed a few times, so that memory grows only
 * with the hot code.
 */
#define DENSE_ROWS	       BIT(18)
#define MAX_ROWS	       BIT(23)
#define MISSES_BEFORE_LEARNING 16
/* Bytes of code for each row. A block has about 20 bytes, but only part of a program runs. */
#define CODE_PER_ROW 64

struct explorer {
	const struct flow *flow;
	struct graph *graph;
	u32 last_row;
	u64 bits;
	u32 block;
	u32 nr_bits;
	u32 nr_examined; /* bits on which the outcome depends */
	u32 instructions;
	u32 depth;
	u32 returns[MAX_PATH_DEPTH];
	bool used_trace; /* the last block used a branch bit or a target */
	bool to_caller;
	bool to_target;
	bool is_uncompressed; /* its last branch is a return that takes a target */
	u32 size;	      /* of a distance-based path's code */
	u8 traits;
};

void *reserve_by_path(const struct flow *flow, size_t each)
{
	size_t size = size_by_path(flow, each), dense_size = (DENSE_ROWS << PATH_BITS) * each;
	char *memory = xreserve(size);

	madvise(memory + dense_size, size - dense_size, MADV_NOHUGEPAGE);
	return memory;
}

void path_cache_init(struct flow *flow)
{
	u64 nr_rows = max(flow->graph.code_size / CODE_PER_ROW, DENSE_ROWS);

	flow->last_row = min(nr_rows, MAX_ROWS) - 1;
	flow->path_cache = reserve_by_path(flow, sizeof(struct cached_path));
	flow->misses = xcalloc(flow->last_row, sizeof(*flow->misses));
}

void path_cache_free(struct flow *flow)
{
	unreserve(flow->path_cache, size_by_path(flow, sizeof(struct cached_path)));
	free(flow->misses);
}

void paths_forget(struct flow *flow)
{
	path_cache_free(flow);
	path_cache_init(flow);
}

static u32 follow(const struct explorer *explorer, enum edge edge)
{
	u32 next = graph_follow(explorer->graph, explorer->block, edge);

	return next < explorer->last_row ? next : NOWHERE;
}

static bool push(struct explorer *explorer)
{
	u32 caller = follow(explorer, EDGE_ONWARD);

	if (!caller || explorer->depth == MAX_PATH_DEPTH)
		return false;
	explorer->returns[explorer->depth++] = caller;
	return true;
}

/* A halt must be a step, since time interpolation needs it as one. */
static bool needs_step(const struct explorer *explorer, const struct block *block)
{
	vec_for_each(range, &explorer->flow->uncached)
		if (block->region == range->region && block->offset >= range->start &&
		    block->offset < range->end)
			return true;
	return block->halts;
}

/* Runs one block, if the cached path can hold it. */
static bool explore(struct explorer *explorer)
{
	const struct block *block = &explorer->graph->blocks[explorer->block];
	bool has_bit = takes_bit(RULES_TNT, block->kind);
	bool bit = explorer->bits << explorer->nr_bits >> 63;
	u32 next = NOWHERE;

	if (needs_step(explorer, block) || (has_bit && explorer->nr_bits == PATH_BITS))
		return false;
	explorer->nr_bits += has_bit;
	explorer->nr_examined = explorer->nr_bits;
	if ((block->kind == BRANCH_CALL || block->kind == BRANCH_INDIRECT_CALL) && !push(explorer))
		return false;

	if (block->kind == BRANCH_RETURN) {
		if (explorer->depth)
			next = explorer->returns[--explorer->depth];
		else
			explorer->to_caller = true;
		/* No return has the bit 0, so that stands for one that has none. */
		if (!bit) {
			explorer->nr_bits--;
			explorer->is_uncompressed = explorer->to_target = true;
			next = NOWHERE;
		}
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

static struct cached_path pack(const struct explorer *explorer)
{
	bool runs_on = !explorer->used_trace || explorer->to_target;
	s32 reach = BIT_WIDTH * explorer->nr_bits + runs_on;

	return (struct cached_path){
		.next = explorer->block,
		.returns_to = explorer->returns[0],
		.instructions = explorer->instructions,
		.to_caller = -explorer->to_caller,
		.to_target = -explorer->to_target,
		.stack_bytes = ((int)explorer->depth - explorer->to_caller) * (int)sizeof(u32),
		.trace_event_bytes = explorer->to_target * sizeof(struct trace_event),
		.next_slot = explorer->to_target ? SLOT_TARGET :
			     explorer->to_caller ? SLOT_CALLER :
						   SLOT_NEXT,
		.reach = explorer->is_uncompressed ? -reach : reach,
	};
}

static void publish(struct cached_path *entries, size_t count, const struct cached_path *path)
{
	for (struct cached_path *entry = entries; entry < entries + count; entry++) {
		if (path_reach(entry))
			continue;
		memcpy(entry, path, offsetof(struct cached_path, reach));
		__atomic_store_n(&entry->reach, path->reach, __ATOMIC_RELEASE);
	}
}

/* Stores the path for every value of the bits that it did not examine. */
static void remember(struct cached_path *path_cache, const struct explorer *explorer, u32 block,
		     const struct cached_path *path)
{
	publish(path_cache + path_cache_index(block,
					      explorer->bits & ~(U64_MAX >> explorer->nr_examined)),
		BIT(PATH_BITS - explorer->nr_examined), path);
}

static struct cached_path learn_tnt(struct explorer *explorer)
{
	struct cached_path path = {};
	bool any_trace = false;

	for (int i = 0; i < MAX_PATH_BLOCKS && explorer->block && explore(explorer); i++) {
		any_trace |= explorer->used_trace;
		if (explorer->depth <= 1)
			path = pack(explorer);
	}
	/* A path that uses no trace could be followed for ever, so do not cache it. */
	return any_trace ? path : (struct cached_path){};
}

/* Runs an indirect branch, and finds where it leads if it has no trace event. */
static bool explore_indirect(struct explorer *explorer, const struct block *block)
{
	u32 next = NOWHERE;

	if (needs_step(explorer, block))
		return false;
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

static bool explore_distance(struct explorer *explorer)
{
	const struct block *block = &explorer->graph->blocks[explorer->block];

	explorer->size += block->size;
	if (explorer->to_target || explorer->size / 2 > UINT8_MAX)
		return false;
	return block->kind > BRANCH_CONDITIONAL ? explore_indirect(explorer, block) :
						  explore(explorer);
}

static struct cached_path learn_distance(struct explorer *explorer)
{
	struct cached_path path = {};

	while (explore_distance(explorer)) {
		if (explorer->depth > 1)
			continue;
		path = pack(explorer);
		path.traits = explorer->traits;
		path.halfwords = explorer->size / 2;
		path.reach |= EVENT_IS_TARGET;
	}
	return path;
}

static bool explore_atoms(struct explorer *explorer)
{
	const struct block *block = &explorer->graph->blocks[explorer->block];
	bool taken = explorer->bits << explorer->nr_bits >> 63;
	enum branch_kind kind = block->kind;

	if (explorer->to_target || needs_step(explorer, block) || kind == BRANCH_FAR_CALL ||
	    explorer->nr_bits == PATH_BITS)
		return false;
	explorer->used_trace = takes_atom(kind);
	explorer->nr_bits += explorer->used_trace;
	explorer->nr_examined = explorer->nr_bits;
	if (kind >= BRANCH_JUMP && kind != BRANCH_CONDITIONAL && !taken)
		return false;
	if ((kind == BRANCH_CALL || kind == BRANCH_INDIRECT_CALL) && !push(explorer))
		return false;
	explorer->instructions += block->nr_instructions;
	explorer->to_target = kind > BRANCH_CONDITIONAL;
	explorer->to_caller = explorer->to_target && kind != BRANCH_INDIRECT_CALL;
	explorer->block =
		explorer->to_target ?
			NOWHERE :
			follow(explorer, kind == BRANCH_CONDITIONAL ? taken : only_edge(block));
	return explorer->block || explorer->to_target;
}

/* The branch before a control event is left to the walker, which may have to end the flow there. */
static struct cached_path learn_atoms(struct explorer *explorer)
{
	struct cached_path path = {};

	for (int i = 0; i < MAX_PATH_BLOCKS && explore_atoms(explorer); i++) {
		if (explorer->depth > 1 || !explorer->used_trace)
			continue;
		path = pack(explorer);
		/* Whether the branch pops depends on the trace, so count.c decides that. */
		path.stack_bytes = (s8)(explorer->depth * sizeof(u32));
		path.reach |= EVENT_IS_TARGET;
	}
	return path;
}

static const struct {
	bool (*explore)(struct explorer *explorer);
	struct cached_path (*learn)(struct explorer *explorer);
} explorers[] = {
	[RULES_TNT] = { explore, learn_tnt },
	[RULES_DISTANCES] = { explore_distance, learn_distance },
	[RULES_ATOMS] = { explore_atoms, learn_atoms },
};

static bool is_worth_a_row(struct flow *flow, u32 block)
{
	if (block == NOWHERE || block >= flow->last_row)
		return false;
	return block < DENSE_ROWS || flow->misses[block] >= MISSES_BEFORE_LEARNING ||
	       ++flow->misses[block] >= MISSES_BEFORE_LEARNING;
}

void path_cache_learn(struct flow *flow, u32 block, u64 bits, enum branch_rules rules)
{
	struct explorer explorer = { flow, &flow->graph, flow->last_row, bits, .block = block };
	struct cached_path path;

	if (!is_worth_a_row(flow, block))
		return;
	path = explorers[rules].learn(&explorer);
	if (!path.reach)
		path.reach = NO_PATH;
	remember(flow->path_cache, &explorer, block, &path);
}

void path_expand(const struct flow *flow, u32 path, enum branch_rules rules,
		 struct path_steps *expanded)
{
	const struct cached_path *cached = &flow->path_cache[path];
	const struct block *blocks = flow->graph.blocks;
	struct explorer explorer = {
		.flow = flow,
		.graph = (struct graph *)&flow->graph,
		.last_row = U32_MAX,
		.bits = (u64)path << (64 - PATH_BITS),
		.block = path >> PATH_BITS,
	};
	struct step *step = expanded->steps;

	do {
		enum branch_kind kind = blocks[explorer.block].kind;

		*step = (struct step){
			.block = explorer.block,
			.taken = kind == BRANCH_CONDITIONAL ?
					 explorer.bits << explorer.nr_bits >> 63 :
					 kind >= BRANCH_JUMP,
		};
		explorers[rules].explore(&explorer);
		step++->next = explorer.block;
	} while (explorer.instructions < cached->instructions && step < expanded->steps + MAX_HOPS);
	step[-1].next = NOWHERE;
	expanded->count = step - expanded->steps;
	expanded->next =
		cached->to_target || is_versioned(&blocks[cached->next]) ? NOWHERE : cached->next;
	expanded->takes_target = cached->to_target && !rule_facts[rules].may_omit_targets;
}

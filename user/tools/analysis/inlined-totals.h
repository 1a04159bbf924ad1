/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What the totals of inlined functions need beyond the counts of blocks, without a frame for each.
 *
 * An inlined function is open while a call that its code made is on the stack. Its total is the
 * cost of its code and of the outermost such calls, less the overlap of the two: its code that ran
 * while it was open, as in a recursion.
 */
#ifndef SPT_TOOLS_ANALYSIS_INLINED_TOTALS_H
#define SPT_TOOLS_ANALYSIS_INLINED_TOTALS_H

#include "lib/calls/inlined.h"
#include "lib/stack/quick-stack.h"
#include "tools/analysis/block-counts.h"

#define DISJOINT_BITS 12

struct inlined_total {
	struct cost calls;
	struct cost overlap;
};

/* The distinct functions around a call instruction. */
struct caller_list {
	struct cost calls; /* that opened all of them */
	u64 hash;
	u32 count;
	u32 ids[];
};

struct inlined_totals {
	struct block_counts *counts;
	struct inlined_blocks blocks;
	VEC(struct inlined_total) by_function;
	VEC(u32) nr_open; /* by function: its calls on the present stack */
	VEC(u64) lists;	  /* holds caller lists, the first of which is empty */
	VEC(u32) list_of_copy;
	const struct call_stack *stack;
	u64 open; /* a hash of the set of open functions; 0 if it is empty */
	/* A cache of the sets of functions that were found to have none of the open ones. */
	u64 disjoint[BIT(DISJOINT_BITS)];
};

/* For after the timeline has run: completes @by_function. */
void inlined_totals_settle(struct inlined_totals *totals);
void inlined_totals_free(struct inlined_totals *totals);

/* Whether no copy around @copy is of the same function. */
bool is_outermost_copy(const struct inlined_copy *copy);

/* The rest is for the counts of blocks and paths. */
/* Where in @lists the functions around the last instruction of @block are. */
u32 inlined_totals_list(struct inlined_totals *totals, u32 block);

static inline struct caller_list *caller_list(const struct inlined_totals *totals, u32 list)
{
	return (struct caller_list *)(totals->lists.items + list);
}

/* The multiplication keeps it apart from the hash of a third set. */
static inline u64 disjoint_key(const struct inlined_totals *totals, u64 hash)
{
	return totals->open ^ hash * GOLDEN_RATIO_64;
}

/* Whether the set with this @hash has had no open function before, when the same ones were open. */
static inline bool is_known_disjoint(const struct inlined_totals *totals, u64 hash)
{
	u64 key = disjoint_key(totals, hash);

	return totals->disjoint[key >> (64 - DISJOINT_BITS)] == key;
}

/* A call from the functions in the list at @index begins, or ends. */
void inlined_totals_open(struct inlined_totals *totals, u32 index);
void inlined_totals_close(struct inlined_totals *totals, u32 index, cost_pair cost);

/*
 * Rust's calls lie ten inlined functions deep. These two take no time for each: they leave @nr_open
 * behind, until inlined_totals_catch_up() is given the calls that are still open. The first may fail.
 */
static __always_inline bool inlined_totals_open_lazily(struct inlined_totals *totals, u32 index)
{
	u64 hash = caller_list(totals, index)->hash;

	if (!is_known_disjoint(totals, hash))
		return false;
	totals->open ^= hash;
	return true;
}

static __always_inline void inlined_totals_close_lazily(struct inlined_totals *totals, u32 index,
							cost_pair cost)
{
	struct caller_list *list = caller_list(totals, index);

	totals->open ^= list->hash;
	PAIR(list->calls) += cost;
}

void inlined_totals_catch_up(struct inlined_totals *totals, const struct call_site *first,
			     const struct call_site *end);

/* What follows is on @stack. */
void inlined_totals_switch(struct inlined_totals *totals, const struct call_stack *stack);
void inlined_totals_run(struct inlined_totals *totals, const struct call_stack *stack, u32 block,
			u64 time);
void inlined_totals_wait(struct inlined_totals *totals, const struct call_stack *stack, u32 block,
			 u64 time);

/* The instructions of a path that lie in a function's copies. */
struct share {
	u32 function;
	u32 instructions;
};

/* The inlined functions in a cached path. */
struct path_shares {
	u64 overlapping; /* a bit for each function that has been open since the last review */
	u64 runs;	 /* up to that review */
	u64 time;
	u64 hash; /* of the set of functions */
	u32 instructions;
	u32 count;
	struct share list[];
};

/*
 * Sets *@shares, for the caller to free, unless nothing in the path was inlined. Fails if the path
 * cannot be counted as a whole.
 */
bool inlined_totals_learn(struct inlined_totals *totals, const struct step *steps, size_t count,
			  struct path_shares **shares);
/* Other functions are open now than at the path's earlier @runs, which took @time in all. */
void inlined_totals_review(struct inlined_totals *totals, struct path_shares *shares, u64 runs,
			   u64 time);

#endif

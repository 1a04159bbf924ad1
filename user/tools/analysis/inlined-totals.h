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
#include "tools/analysis/block-counts.h"

struct inlined_total {
	u64 nr_open; /* its calls on the present stack */
	u64 hash;
	struct cost calls;
	struct cost overlap;
};

struct inlined_totals {
	struct block_counts *counts;
	struct inlined_blocks blocks;
	VEC(struct inlined_total) by_function;
	VEC(u32) lists; /* each is a count, and the IDs of so many functions; the first is empty */
	const struct call_stack *stack;
	u64 open; /* a hash of the set of open functions; 0 if it is empty */
};

void inlined_totals_free(struct inlined_totals *totals);

/* Whether no copy around @copy is of the same function. */
bool is_outermost_copy(const struct inlined_copy *copy);

/* The rest is for the counts of blocks and paths. */
/* Where in @lists the functions around the last instruction of @block are. */
u32 inlined_totals_list(struct inlined_totals *totals, u32 block);

/* A call from the functions in @list begins, or ends. Masks spare the processor a guess. */
static __always_inline void inlined_totals_open(struct inlined_totals *totals, u32 list)
{
	const u32 *ids = totals->lists.items + list;

	for (u32 i = list ? *ids : 0; i; i--) {
		struct inlined_total *total = &totals->by_function.items[ids[i]];

		totals->open ^= total->hash & -(u64)!total->nr_open++;
	}
}

static __always_inline void inlined_totals_close(struct inlined_totals *totals, u32 list,
						 struct cost cost)
{
	const u32 *ids = totals->lists.items + list;

	for (u32 i = list ? *ids : 0; i; i--) {
		struct inlined_total *total = &totals->by_function.items[ids[i]];
		u64 if_last = -(u64) !--total->nr_open;

		totals->open ^= total->hash & if_last;
		cost_add(&total->calls,
			 (struct cost){ cost.instructions & if_last, cost.time & if_last });
	}
}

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

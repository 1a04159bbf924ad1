/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A view that keeps call stacks, and counts exactly how often each block ran, for how long, and
 * which way it went. To build on it, embed a struct block_counts in place of a struct stacks.
 */
#ifndef SPT_TOOLS_ANALYSIS_BLOCK_COUNTS_H
#define SPT_TOOLS_ANALYSIS_BLOCK_COUNTS_H

#include "lib/stack/stack.h"
#include "tools/analysis/id-map.h"

/* A block, as it ran in the frames of one function. Most run in only one; a thunk's do not. */
struct block_count {
	const struct function *function; /* never an inlined one */
	u32 block;
	u32 inlined; /* the functions around its last instruction: see inlined-totals.h */
	u64 runs;
	u64 taken; /* the branch that ends it */
	u64 time;
	u64 waited; /* after its last instruction */
};

/* The last block that ran in a frame before the one above it. Both are 0 if there was none. */
struct call_site {
	u32 count;
	u32 inlined; /* as in that */
};

/* What is kept for each call stack. Blocks are given as indexes of counts, and 0 is none. */
struct counted_stack {
	u64 time;		     /* up to which its time has been booked */
	u32 last;		     /* the last block that ran in the top frame */
	bool is_paused;		     /* outside the selection, so that its time is nobody's */
	VEC(struct call_site) sites; /* of each selected frame */
};

struct block_counts {
	struct stacks stacks;
	/* The first is unused. Complete once the timeline has run. */
	VEC(struct block_count) all;
	/* How often an indirect jump went from a count to a block. Complete only with @book_call. */
	struct id_map jumps;

	VEC(u32) by_block;
	struct id_map by_function; /* the counts of a block after its first */
	VEC(struct counted_stack) by_stack;
	struct path_extras path_extras;
	VEC(struct path_detail) paths;
	VEC(struct hop) hops; /* of all those */
	/* These two are optional. */
	struct inlined_totals *inlined;
	/* A call from the count @site ends. The frame below it is a selected one. */
	void (*book_call)(struct block_counts *counts, const struct frame *frame, u32 site,
			  struct cost cost);
};

/*
 * Takes zeroed @counts. @ops may have a leave, which must call block_counts_leave(), if the
 * selection is of some calls only.
 */
struct view *block_counts_init(struct block_counts *counts, struct stack_view ops,
			       const struct selection *selection);
void block_counts_leave(struct stacks *stacks, struct call_stack *stack, bool returned);
void block_counts_free(struct block_counts *counts);

/* The instruction with this index in the block has that share of its time. */
u64 time_of_instruction(const struct block_count *count, u32 index, u32 nr_instructions);

static inline struct counted_stack *counted_stack(struct block_counts *counts,
						  const struct call_stack *stack)
{
	return vec_slot(&counts->by_stack, stack_index(&counts->stacks, stack));
}

/* The rest is for path-counts.c. */

/* The function in which the next block runs, if @frame is on top. The lowest frame is a real one. */
static inline const struct function *running_function(const struct frame *frame)
{
	while (unlikely(frame->kind == FRAME_THUNK || frame->function->inlined))
		frame--;
	return frame->function;
}

/* Books the time up to @time, in which nothing ran. */
void block_counts_wait(struct block_counts *counts, struct call_stack *stack, u64 time);
/* Books one run of a block that ended at @time. Returns the index of its count. */
u32 block_counts_add(struct block_counts *counts, struct call_stack *stack, struct step step,
		     u64 time);

/* The fast path. The paths are added to the counts of their blocks when the timeline stops. */
void path_counts_init(struct block_counts *counts);
void path_counts_take(struct block_counts *counts, struct moment *now, struct path_ref_run *run);

#endif

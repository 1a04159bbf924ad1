/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Counts what each block cost, and sums that up by line of source. */
#ifndef SPT_TOOLS_ANALYSIS_LINE_PROFILE_H
#define SPT_TOOLS_ANALYSIS_LINE_PROFILE_H

#include "tools/analysis/profile.h"
#include "lib/image/source-lines.h"

/* All zeroes to begin with. */
struct line_profile {
	VEC(struct block_cost) blocks;
	VEC(struct line_clock) clocks; /* by stack */
	struct source_lines lines;
};

struct block_cost {
	u64 runs;
	u64 time;
	u64 waited;			 /* after its last instruction */
	const struct function *function; /* in whose frame it first ran */
};

/* A wait is put down to the last block that the thread ran. */
struct line_clock {
	u64 time;
	u32 block;
};

/* For a stack view's steps. */
void line_profile_add(struct line_profile *lines, const struct stacks *stacks,
		      const struct call_stack *stack, const struct step *steps, size_t count);
/* The thread has left the selection. */
void line_profile_pause(struct line_profile *lines, const struct stacks *stacks,
			const struct call_stack *stack);
/* Code without lines gets one row for each function. The rows last as long as @lines. */
void profile_lines(struct profile *profile, struct line_profile *lines, struct stacks *stacks);
void line_profile_free(struct line_profile *lines);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The exact profile of each instruction that ran, and of each call site and indirect jump. */
#ifndef SPT_TOOLS_ANALYSIS_CODE_PROFILE_H
#define SPT_TOOLS_ANALYSIS_CODE_PROFILE_H

#include "lib/calls/inlined.h"
#include "tools/analysis/block-counts.h"

/* An instruction, as it ran in the frames of one function. The lists below are in this order. */
struct code_place {
	const struct function *function;
	struct code_file *file; /* NULL for a call site that was not seen */
	u64 offset;
};

struct instruction_profile {
	struct code_place place;
	u32 block; /* one that holds it */
	u8 length;
	u8 kind; /* enum branch_kind */
	u64 runs;
	u64 taken;
	u64 time; /* with what the thread waited after it */
};

/* Tail calls and interrupts are calls too. */
struct call_arc {
	struct code_place site;
	const struct function *caller; /* the site's function, or else one that was inlined there */
	const struct function *callee;
	const struct inlined_copy *copy; /* if the callee has an inlined frame; it has no site */
	bool is_asynchronous;
	u64 calls;
	struct cost cost; /* with all that the callee called */
};

/* Where an indirect jump went, unless that made a call. */
struct jump_arc {
	struct code_place site;
	u32 target; /* one of the blocks that begin there, or NOWHERE */
	struct code_place target_place;
	u64 count;
};

struct code_profile {
	struct block_counts counts;
	/* Complete after code_profile_settle(). */
	VEC(struct instruction_profile) instructions;
	VEC(struct call_arc) calls;
	VEC(struct jump_arc) jumps;
	struct inlined_code source; /* for the lines of all that */

	struct id_map calls_by_site;
	struct table segments; /* of each file */
	/* Only from code_profile_repeat(). */
	struct timeline timeline;
	struct inlined_code selected;
};

/* Returns the view to run. */
struct view *code_profile_init(struct code_profile *profile, const struct selection *selection);
void code_profile_settle(struct code_profile *profile);
/* In place of those two: decodes again what @earlier has, and says nothing of its gaps. */
void code_profile_repeat(struct code_profile *profile, const struct timeline *earlier);
void code_profile_free(struct code_profile *profile);

int order_code_places(const struct code_place *a, const struct code_place *b);
/* The address that objdump gives @offset. @block is one of that file. */
u64 code_address(struct code_profile *profile, u32 block, u64 offset);
/* Where @block begins in its file. */
struct code_place block_place(const struct code_profile *profile, u32 block);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What makes a move of one run the same as that of another, and which functions are compared. */
#ifndef SPT_TOOLS_DIFF_IDENTITIES_H
#define SPT_TOOLS_DIFF_IDENTITIES_H

#include "tools/diff/run.h"

static inline u64 mix(u64 hash, u64 value)
{
	hash = (hash ^ value) * GOLDEN_RATIO_64;
	return hash ^ hash >> 32;
}

/* By name, which holds for a copy of a program and for a relocated kernel too. Else by file. */
u64 place_identity(struct place place);
/* @to counts only for an indirect branch. */
u64 branch_identity(struct run *run, u32 from, enum move_kind kind, u32 to);
/* Returns bits of enum regard. */
u8 judge_function(const struct run *run, const struct call_stack *stack,
		  const struct function *function);
/* Sets the lineage of each thread log. */
void trace_lineages(struct run *run);

/* Where any other branch leads follows from the code and from the calls before it. */
static inline bool is_decision(enum branch_kind kind)
{
	return kind == BRANCH_CONDITIONAL || kind == BRANCH_INDIRECT_JUMP ||
	       kind == BRANCH_INDIRECT_CALL;
}

#endif

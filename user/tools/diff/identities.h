/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Hashes that identify the same code in any run, and the choice of what is compared. */
#ifndef SPT_TOOLS_DIFF_IDENTITIES_H
#define SPT_TOOLS_DIFF_IDENTITIES_H

#include "tools/diff/run.h"

static inline u64 mix(u64 hash, u64 value)
{
	hash = (hash ^ value) * GOLDEN_RATIO_64;
	return hash ^ hash >> 32;
}

/*
 * Hashes the symbol's name and the offset, which stay the same in a copied program or a relocated
 * kernel. Without a symbol, uses the file's size and the offset.
 */
u64 place_identity(struct place place);
/* These two are those of a block's first and last instruction. They keep them in run->blocks. */
u64 start_identity(const struct run *run, struct names *names, u32 block);
u64 end_identity(const struct run *run, struct names *names, u32 id);
/* @to is used only for an indirect branch. */
u64 branch_identity(const struct run *run, struct names *names, u32 from, enum move_kind kind,
		    u32 to);

static inline u64 indirect_identity(u64 branch, u64 target)
{
	return mix(mix(branch, target), MOVE_INDIRECT);
}

static inline u64 entry_identity(u64 start)
{
	return mix(start, MOVE_ENTER);
}

/* Whether the branches of @block, which is at @place, are compared. Any thread may ask this. */
bool is_compared_code(const struct run *run, u32 block, struct place place);
/* Decides how @function is treated. Returns bits of enum treatment. */
u8 treatment_of(const struct run *run, const struct function *function);
/* Sets the lineage of each thread log. */
void trace_lineages(struct run *run);

/* Only these branches are compared: the code and the earlier calls determine all others. */
static inline bool is_decision(enum branch_kind kind)
{
	return kind == BRANCH_CONDITIONAL || kind == BRANCH_INDIRECT_JUMP ||
	       kind == BRANCH_INDIRECT_CALL;
}

#endif

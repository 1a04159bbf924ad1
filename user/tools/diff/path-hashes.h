/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The moves of each cached path, hashed once and kept beside its summary. The hash of a whole path
 * supposes that each block runs in the function around it, and that all its call edges are plain.
 */
#ifndef SPT_TOOLS_DIFF_PATH_HASHES_H
#define SPT_TOOLS_DIFF_PATH_HASHES_H

#include "lib/calls/edges.h"
#include "tools/analysis/id-map.h"
#include "tools/diff/digest.h"

/* A path with more moves is never plain. */
#define MAX_PATH_MOVES 29
/* A count of moves takes the bits below this, and that of the branches among them those above. */
#define BRANCHES_SHIFT 17
/* See factor_for(). */
#define NR_FACTORS 512

/* The conditional branches of a path up to a call edge, or after the last. */
struct path_part {
	u64 hash : 61;
	u64 nr_moves : 3;
};

enum path_state {
	PATH_PLAIN,
	PATH_OPEN_ENDED, /* plain, unless the target of its last call edge says otherwise */
	PATH_UNSURE,	 /* one of those two, once all that it enters is known to be ordinary */
	PATH_UNUSUAL,
};

struct path_hash {
	struct path_part last_part;
	u64 hash;
	u32 counts;	 /* see BRANCHES_SHIFT */
	u32 returns_to;	 /* of the call that it leaves open, or that its last edge returns from */
	u32 next;	 /* as in struct path_steps */
	s8 depth_change; /* 1, 0 or -1 */
	_Atomic u8 state;
	bool makes_tail_call; /* from the frame that it begins in, and does not end that frame */
	bool has_system_call : 1;
	bool is_open_ended : 1;	  /* its last call edge is left out, because the target varies */
	bool ends_indirectly : 1; /* its last branch is a move that depends on the target */
	bool ends_compared : 1;
};

/* All zeroes to begin with. */
struct path_hashes {
	struct path_extras extras;
	/* For hash_extend(): by the number of moves, and by that divided by NR_FACTORS. */
	u64 factors[NR_FACTORS];
	u64 large_factors[NR_FACTORS];
	struct id_map extents; /* by the address of one: its flags. Needs the summaries' lock. */
	/* The views' thread counts what ran within stretches, and expands that at the end. */
	const struct path_summaries *summaries;
	u64 *counts; /* by a summary's offset, divided by SUMMARY_ALIGNMENT */
	size_t counts_size;
	VEC(u64) indirect_calls; /* by block */
	void *scratch;		 /* for stretches_find() */
};

void path_hashes_init(struct path_hashes *paths);
void path_hashes_begin_counts(struct path_hashes *paths, const struct path_summaries *summaries);
void path_hashes_free(struct path_hashes *paths);

static inline u32 moves_in(u32 counts)
{
	return counts % BIT(BRANCHES_SHIFT);
}

static inline u64 factor_for(const struct path_hashes *paths, u32 nr_moves)
{
	return hash_extend(paths->factors[nr_moves % NR_FACTORS],
			   paths->large_factors[nr_moves / NR_FACTORS], 0) %
	       DIGEST_PRIME;
}

/* NOWHERE if that varies. */
static inline u32 edge_target(const struct path_summary *summary, const struct call_edge *edge)
{
	return edge->to ?: path_extra(summary, struct path_hash)->next;
}

#endif

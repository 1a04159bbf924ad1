/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The comparison's work on the decoding threads. A "stretch" is a sequence of plain cached paths in which
 * every call returns, so it leaves any stack as it was. Its moves are hashed here, and the views'
 * thread appends them all at once. What lies between two stretches is left to that thread.
 */
#ifndef SPT_TOOLS_DIFF_STRETCHES_H
#define SPT_TOOLS_DIFF_STRETCHES_H

#include "tools/diff/run.h"

/* No stretch needs more frames. */
#define MAX_STRETCH_DEPTH (MAX_RUN_LENGTH * (MAX_PATH_MOVES + 1))

struct hashed_stretch {
	u64 hash;
	u64 factor; /* see hash_extend() */
	u32 counts; /* see BRANCHES_SHIFT */
	u16 first;  /* among the path references of its run */
	u16 end;
	u32 first_callee;
	u32 end_callee;
	bool returns; /* it also ends the call that the path before it has left open */
};

/* The partial result for a chunk. All zeroes to begin with. */
struct stretches {
	VEC(struct hashed_stretch) list;
	VEC(u32) first_of_run; /* and then the end of the list */
	VEC(u32) callees;      /* the targets of the indirect calls that count in the tallies */
};

extern const struct chunk_view stretches_by_chunk;

/*
 * Adds those among the path references of @refs from @first to @end, which must not be its last.
 * @scratch is as large as the chunk view says.
 */
void stretches_find(struct stretches *stretches, const struct run *run, void *scratch,
		    const struct path_ref_run *refs, u32 first, u32 end);
void stretches_free(void *stretches);

#endif

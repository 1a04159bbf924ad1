/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Holds the longest calls of a trace, in bounded memory. */
#ifndef SPT_TOOLS_EXPORT_SLICES_H
#define SPT_TOOLS_EXPORT_SLICES_H

#include "lib/calls/functions.h"

/* The page's script has the same values. */
enum slice_flag {
	SLICE_RUN = 1, /* several short calls, one after the other */
	SLICE_START_UNSEEN = 2,
	SLICE_END_UNSEEN = 4,
	SLICE_ASYNCHRONOUS = 8,
	SLICE_SPANS_GAP = 16,
};

/* No call is longer than its caller, so one that is kept has its callers kept too. */
struct length {
	u64 time;
	u64 instructions; /* decides between equal times */
};

struct slice {
	u64 time;
	u64 instruction; /* how many the thread ran before it */
	struct length length;
	u64 calls; /* itself, and all inside it */
	const struct function
		*function; /* of a run: the one with most of its instructions, if any */
	u32 lead;	   /* by how many instructions it is ahead, at least */
	u16 depth;
	u8 flags;
};

struct slice_list {
	VEC(struct slice) all; /* in the order in which they ended */
};

struct slices {
	/* Set by the caller. */
	size_t limit;
	bool merges; /* short calls are joined into runs; else they are dropped */

	VEC(struct slice_list) tracks;
	size_t count;
	struct length threshold; /* the shortest that is not short */
};

/* A call comes after those that it made. */
void slices_add(struct slices *slices, u32 track, struct slice slice);
/* Drops the shortest, to leave about @count and fewer than before. Not for slices that merge. */
void slices_drop(struct slices *slices, size_t count);
/* Whether a call of this length may have been merged or dropped. */
bool is_short(const struct slices *slices, const struct slice *slice);
void slices_free(struct slices *slices);

#endif

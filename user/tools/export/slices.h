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

/* A call is never longer than its caller, so keeping the longest also keeps their callers. */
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
	u32 lead;	   /* the function's margin in vote_in_run() */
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
	struct length threshold; /* shorter calls are merged or dropped */
};

/* Drops at least one of the shortest slices, leaving about @count. Not if merges is set. */
void slices_drop(struct slices *slices, size_t count);
/* Raises the threshold until a quarter of the limit is free. */
void slices_shrink(struct slices *slices);
void slices_free(struct slices *slices);

/* Whether a call of this length may have been merged or dropped. */
static inline bool is_short(const struct slices *slices, const struct slice *slice)
{
	if (likely(slice->length.time != slices->threshold.time))
		return slice->length.time < slices->threshold.time;
	return slice->length.instructions < slices->threshold.instructions;
}

/* Merging leaves at least one on each track. */
static inline size_t slices_limit(const struct slices *slices)
{
	return slices->limit + (slices->merges ? 2 * slices->tracks.count : 0);
}

/* Finds the run's dominant function by Boyer-Moore majority vote, weighted by instructions. */
static __always_inline void vote_in_run(struct slice *run, const struct slice *next)
{
	/* Which way a vote goes cannot be predicted, so this has no branches. */
	s64 lead = run->lead + (run->function == next->function ? 1LL : -1LL) * next->lead;

	run->function = lead < 0 ? next->function : run->function;
	run->lead = min(lead < 0 ? -lead : lead, (s64)U32_MAX);
}

/* A run stops growing at the threshold, so that the timeline still shows the program's phases. */
static __always_inline bool join_run(const struct slices *slices, struct slice *run,
				     const struct slice *next)
{
	if (run->depth != next->depth || !is_short(slices, run) ||
	    next->time - run->time - run->length.time >= slices->threshold.time)
		return false;
	run->length.time = next->time + next->length.time - run->time;
	run->length.instructions = next->instruction + next->length.instructions - run->instruction;
	run->calls += next->calls;
	run->flags = SLICE_RUN;
	vote_in_run(run, next);
	return true;
}

static __always_inline void place_slice(struct slices *slices, struct slice_list *list,
					struct slice slice)
{
	if (is_short(slices, &slice)) {
		if (!slices->merges)
			return;
		while (list->all.count && vec_last(&list->all)->depth > slice.depth) {
			list->all.count--;
			slices->count--;
		}
		if (list->all.count && join_run(slices, vec_last(&list->all), &slice))
			return;
	}
	*vec_push(&list->all) = slice;
	slices->count++;
}

/* Calls must be added in the order in which they end: callees before their caller. */
static __always_inline void slices_add(struct slices *slices, u32 track, struct slice slice)
{
	slice.lead = min(slice.length.instructions, (u64)U32_MAX);
	place_slice(slices, vec_slot(&slices->tracks, track), slice);
	if (unlikely(slices->count > slices_limit(slices)))
		slices_shrink(slices);
}

#endif

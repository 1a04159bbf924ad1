/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* One pass over a batch in search of the bounds of its timestamps; see bounds.c. */
#ifndef SPT_LIB_TIME_PASS_H
#define SPT_LIB_TIME_PASS_H

#include "lib/time/bounds.h"

struct pass {
	struct time_bounder *bounder;
	struct time_request request;
	struct time_curve *curve;
	const struct block *blocks;
	bool has_distances;
	const struct timestamp *timestamp; /* the first that has not been passed */
	size_t first_group;		   /* the oldest group that is still open */
	u64 position;
	u64 branches; /* traced ones so far */
	/* The latest so far. */
	u64 ticks;
	u64 cycles;
	bool idle; /* tracing is off, or the flow is lost */
	bool has_waits;
};

/* What closes a group of timestamps. */
enum group_end {
	AT_BRANCH,
	AT_EVENT,
	WHILE_IDLE,
};

void add_wait(struct pass *pass, enum bound_kind kind, u64 position);
/* @timestamp follows this many traced @branches, the last of which ended at @position. */
void open_group(struct pass *pass, const struct timestamp *timestamp, u64 position, u64 branches);
/* Closes the oldest open group, whose timestamps occurred no later than @position. */
void close_group(struct pass *pass, u64 position, enum group_end end);
void close_groups(struct pass *pass, enum group_end end);
void pass_path_refs(struct pass *pass, struct path_ref_range range);

static __always_inline void add_timestamp(struct pass *pass, const struct timestamp *timestamp,
					  u64 first, u64 last)
{
	pass->ticks = max(pass->ticks, timestamp->ticks);
	pass->cycles = max(pass->cycles, (u64)timestamp->cycles);
	*vec_push(&pass->bounder->bounds) =
		(struct time_bound){ first, last, pass->ticks, pass->cycles,
				     .kind = BOUND_TIMESTAMP };
}

static __always_inline u64 next_due(const struct pass *pass)
{
	const struct time_bounder *bounder = pass->bounder;

	return bounder->groups.count ? bounder->groups.items[pass->first_group].due : U64_MAX;
}

#endif

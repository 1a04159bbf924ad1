/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the instructions at which each timestamp of a batch can have come, and the waits. */
#ifndef SPT_LIB_TIME_BOUNDS_H
#define SPT_LIB_TIME_BOUNDS_H

#include "lib/time/curve.h"
#include "lib/calls/path-refs.h"

/* Timestamps with no traced branch between them, whose last position is not known yet. */
struct timestamp_group {
	const struct timestamp *first;
	const struct timestamp *last;
	u32 nr_periodic;
	bool woke;
	bool may_overtake; /* bits that were held back */
	u64 position;
	u64 due; /* the count of traced branches with which they must have come */
};

/* Memory that is kept from one batch to the next. All zeroes to begin with. */
struct time_bounder {
	VEC(struct time_bound) bounds; /* of the present interval */
	VEC(struct timestamp_group) groups;
};

struct time_request {
	const struct flow *flow;
	const struct chunk *chunk;
	const struct flow_batch *batch;
	const struct path_summaries *summaries;
	const struct path_ref *refs; /* the batch's */
	struct time_point start;     /* the clocks at the end of the stream's last batch */
	u32 held_bits;		     /* see struct protocol */
	bool needs_spacing;
};

void time_bounder_run(struct time_bounder *bounder, const struct time_request *request,
		      struct time_curve *curve);
void time_bounder_free(struct time_bounder *bounder);

/* The median, rounded up to a power of two; 0 if there are too few to tell. */
u64 timestamp_spacing_median(const struct timestamp_spacing *spacing);

#endif

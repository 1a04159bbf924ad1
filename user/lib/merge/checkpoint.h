/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Saves the place of a timeline that is being stepped through, and goes back to it. */
#ifndef SPT_LIB_MERGE_CHECKPOINT_H
#define SPT_LIB_MERGE_CHECKPOINT_H

#include "lib/base/snapshot.h"
#include "lib/merge/timeline.h"

/* All zeroes before it is saved. */
struct merge_checkpoint {
	struct snapshot snapshot;
	VEC(struct open_task) tasks; /* that were partly delivered, and are decoded again */
	u64 time;		     /* nothing later has been delivered */
	u64 bytes;		     /* of the streams that have been taken */
};

/* It cannot while path references are on their way to the view. */
bool timeline_can_be_saved(const struct timeline *timeline);
void timeline_save(struct timeline *timeline, struct merge_checkpoint *checkpoint);
/*
 * The view may have gained or lost its path_refs(). It gets those only of chunks beside which no
 * other stream runs, so the order is the same as that of steps.
 */
void timeline_restore(struct timeline *timeline, const struct merge_checkpoint *checkpoint);
/* After the last step: the view will take no more path references, so their memory is freed. */
void timeline_forgo_path_refs(struct timeline *timeline);
void merge_checkpoint_free(struct merge_checkpoint *checkpoint);

#endif

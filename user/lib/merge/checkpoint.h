/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Saves the position of a running timeline, and returns to it later. */
#ifndef SPT_LIB_MERGE_CHECKPOINT_H
#define SPT_LIB_MERGE_CHECKPOINT_H

#include "lib/base/snapshot.h"
#include "lib/merge/timeline.h"

/* All zeroes before it is saved. */
struct merge_checkpoint {
	struct snapshot snapshot;
	VEC(struct open_task) tasks; /* partly delivered; a restore decodes them again */
	u64 time;		     /* nothing later has been delivered */
	u64 bytes;		     /* of trace taken so far, in all streams */
	u64 open_bytes;		     /* of those, the ones in @tasks */
};

/*
 * False while a chunk listed as path references is being delivered. If the view ignores order, there
 * may always be one, so it is enough that another chunk has just ended.
 */
bool timeline_can_be_saved(const struct timeline *timeline);
void timeline_save(struct timeline *timeline, struct merge_checkpoint *checkpoint);
/*
 * The view may have set or cleared its path_refs() since the save. Unless it ignores order, it now
 * gets path references only for chunks that overlap no other stream in time, so that everything
 * arrives in the same order as with steps. If it does ignore order, it must keep its path_refs() to
 * return to any checkpoint but the first.
 */
void timeline_restore(struct timeline *timeline, const struct merge_checkpoint *checkpoint);
/* Frees the memory for path references, once the view needs no more. Call after the last step. */
void timeline_forgo_path_refs(struct timeline *timeline);
void merge_checkpoint_free(struct merge_checkpoint *checkpoint);

#endif

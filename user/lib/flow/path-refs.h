/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A chunk listed in path references is an ordinary batch in which long stretches of steps are left
 * out, and the cached paths that crossed them stand in their place. The lanes that count make it as
 * they go.
 */
#ifndef SPT_LIB_FLOW_PATH_REFS_H
#define SPT_LIB_FLOW_PATH_REFS_H

#include "lib/flow/worker.h"

/* Where a lane's walker lists @interval. */
struct flow_batch *path_refs_draft(struct flow_worker *worker, u32 interval);
/* Lists what a lane has logged since it began @range, which has led to the block @next. */
void path_refs_list(struct flow_batch *draft, struct flow_batch *batch, struct path_ref_range range,
		    u32 next);
/* Puts the drafts together in @batch, and gives it the segment's timestamps. */
void path_refs_join(struct flow_worker *worker, struct flow_batch *batch);
/* A cached path would pass a change of threads unseen. */
bool path_refs_are_possible(const struct flow_worker *worker);

#endif

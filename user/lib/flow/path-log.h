/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Lists a chunk as path references. The result is an ordinary batch in which long runs of steps are
 * replaced by references to the cached paths that cover them. The lanes of count.c log these
 * references while they count instructions.
 */
#ifndef SPT_LIB_FLOW_PATH_LOG_H
#define SPT_LIB_FLOW_PATH_LOG_H

#include "lib/flow/worker.h"

/* The temporary batch in which a lane's walker lists the steps and events of @interval. */
struct flow_batch *path_log_draft(struct flow_worker *worker, u32 interval);
/*
 * Adds an event to @draft for the references logged since @range began, which lead to @next. Returns
 * the entry that says so, or NULL if there were none.
 */
u32 *path_log_list(struct flow_batch *draft, struct flow_batch *batch, struct path_ref_range range,
		   u32 next);
/* Puts the drafts together in @batch, and gives it the segment's timestamps. */
void path_log_join(struct flow_worker *worker, struct flow_batch *batch);
/*
 * Whether @interval must be listed as steps, because the context changes in or just before it while code
 * runs. The lanes would not notice that, and the exact place is found among the steps.
 */
bool path_log_needs_steps(const struct flow_worker *worker, u32 interval);

#endif

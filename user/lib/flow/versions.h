/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Which version of changing code ran. */
#ifndef SPT_LIB_FLOW_VERSIONS_H
#define SPT_LIB_FLOW_VERSIONS_H

#include "lib/flow/walker.h"

/* The time of the walker's place in the trace, on the sideband's clock. */
u64 walker_time(const struct walker *walker);
/* Replaces the current block, a versioned one, with the version of the code that ran. */
void walker_choose_version(struct walker *walker);
/*
 * Resolves the last step's target if it is a versioned block. Call this before a control event
 * redirects execution, because the target will then not run and be resolved as usual.
 */
void walker_settle_last_step(struct walker *walker);

#endif

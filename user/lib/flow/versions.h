/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Which version of changing code ran. */
#ifndef SPT_LIB_FLOW_VERSIONS_H
#define SPT_LIB_FLOW_VERSIONS_H

#include "lib/flow/walker.h"

/* The time of the walker's place in the trace, on the sideband's clock. */
u64 walker_time(const struct walker *walker);
/* Puts the code that ran in the place of the present block, which is versioned. */
void walker_choose_version(struct walker *walker);
/*
 * Before a control event takes the flow away: the last step must not be left leading to a versioned
 * block.
 */
void walker_settle_last_step(struct walker *walker);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* walker_step() and walker_run() for a distance-based segment. */
#ifndef SPT_LIB_FLOW_DISTANCE_H
#define SPT_LIB_FLOW_DISTANCE_H

#include "lib/flow/walker.h"

bool distance_step(struct walker *walker);
bool distance_run(struct walker *walker);

#endif

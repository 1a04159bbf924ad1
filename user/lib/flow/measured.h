/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* walker_step() and walker_run() for a measured segment. */
#ifndef SPT_LIB_FLOW_MEASURED_H
#define SPT_LIB_FLOW_MEASURED_H

#include "lib/flow/walker.h"

bool measured_step(struct walker *walker);
bool measured_run(struct walker *walker);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_FLOW_ATOMS_H
#define SPT_LIB_FLOW_ATOMS_H

#include "lib/flow/walker.h"

/* walker_step() and walker_run() for RULES_ATOMS. */
bool atoms_step(struct walker *walker);
bool atoms_run(struct walker *walker);

#endif

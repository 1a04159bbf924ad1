/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_FLOW_RECOVERY_H
#define SPT_LIB_FLOW_RECOVERY_H

#include "lib/flow/walker.h"

/* Walks the worker's whole segment. Lists each gap, and resumes as soon as is safe. */
void walk_with_recovery(struct flow_worker *worker, struct flow_batch *batch);

#endif

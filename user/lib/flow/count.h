/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_FLOW_COUNT_H
#define SPT_LIB_FLOW_COUNT_H

#include "lib/flow/worker.h"

/* Counts the instructions of the worker's segment. Gives up where cached paths would not help. */
bool count_instructions(struct flow_worker *worker, struct flow_batch *batch);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_DIAGNOSE_UNVERIFIED_H
#define SPT_LIB_DIAGNOSE_UNVERIFIED_H

#include "lib/trace/gap-log.h"

/*
 * Adds a warning to @log for each kind of code in @graph that may not be what ran. The graph has
 * only what decoding has reached, so code that never ran gets none.
 */
void find_unverified_code(struct gap_log *log, struct graph *graph);

#endif

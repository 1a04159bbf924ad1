/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The fast path of run.h: adds the moves of whole cached paths to a digest. */
#ifndef SPT_TOOLS_DIFF_PATHS_H
#define SPT_TOOLS_DIFF_PATHS_H

#include "tools/diff/run.h"

/* Makes the view of @run take path references. */
void run_take_paths(struct run *run);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A copy of a run of path references that outlasts its batch. */
#ifndef SPT_LIB_STACK_KEPT_RUN_H
#define SPT_LIB_STACK_KEPT_RUN_H

#include "lib/merge/view.h"

struct kept_run {
	struct path_ref_run run; /* has no partial result */
	struct time_cursor cursor;
	struct time_point *points;
};

/* @run begins at @now. */
struct kept_run *kept_run_new(const struct path_ref_run *run, const struct moment *now);
void kept_run_free(struct kept_run *kept);

#endif

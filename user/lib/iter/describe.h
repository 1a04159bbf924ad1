/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Turns the events that a buffer keeps into those of spt.h. */
#ifndef SPT_LIB_ITER_DESCRIBE_H
#define SPT_LIB_ITER_DESCRIBE_H

#include "lib/iter/iter.h"

/* Makes @kept the current event. If instructions are wanted, a block gives the one at @within. */
void describe_event(struct iter *iter, const struct kept_event *kept, u32 within);
void descriptions_free(struct iter *iter);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Applies the selection's functions and depth to a view that keeps no call stacks of its own. */
#ifndef SPT_LIB_STACK_CALL_FILTER_H
#define SPT_LIB_STACK_CALL_FILTER_H

#include "lib/stack/stack.h"

struct call_filter {
	struct stacks stacks;
	struct view *inner;
	u64 instructions; /* the number that passed the filter */
};

/* @inner may be NULL, to count only. Returns the view to run in its place. */
struct view *call_filter_init(struct call_filter *filter, struct view *inner);

#endif

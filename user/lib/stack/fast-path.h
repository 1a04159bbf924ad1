/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The fast path of the stacks, which takes whole cached paths. */
#ifndef SPT_LIB_STACK_FAST_PATH_H
#define SPT_LIB_STACK_FAST_PATH_H

#include "lib/stack/stack.h"

/* The default for stack_view.path_refs. */
void stacks_take_path_refs(struct stacks *stacks, struct moment *now, struct path_ref_run *run);
/*
 * Takes any one edge, which leads to @to: as a plain one if it can, and else through stack_take_edge().
 * The stack's counters must be those at the edge.
 */
void take_long_way(struct stacks *stacks, struct call_stack *stack, const struct call_edge *edge,
		   u32 to);

#endif

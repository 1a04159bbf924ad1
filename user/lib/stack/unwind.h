/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Updates a stack for any branch that is not a plain call or return. */
#ifndef SPT_LIB_STACK_UNWIND_H
#define SPT_LIB_STACK_UNWIND_H

#include "lib/stack/stack.h"

/* Follows any call edge that is a branch. The stack must not be empty. */
void unwind_edge(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to);

#endif

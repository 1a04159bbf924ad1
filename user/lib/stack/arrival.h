/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What becomes of a stack while its thread is out of sight. */
#ifndef SPT_LIB_STACK_ARRIVAL_H
#define SPT_LIB_STACK_ARRIVAL_H

#include "lib/stack/stack.h"

/* Places the first block after a pause, an interrupt, a gap or a change of threads. */
void place_arrival(struct stacks *stacks, struct call_stack *stack, u32 block);

/* A virtual machine has a frame until the next arrival. */
void enter_guest(struct stacks *stacks, struct call_stack *stack);

#endif

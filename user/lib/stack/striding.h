/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Feeds strides to the stacks. A profile spends its time here. */
#ifndef SPT_LIB_STACK_STRIDING_H
#define SPT_LIB_STACK_STRIDING_H

#include "lib/stack/stack.h"

/* For struct view. */
void stacks_take_strides(struct view *view, struct moment *now, struct stride_run *run);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the frame in which an exception or a long jump lands, and pops the frames above it. */
#ifndef SPT_LIB_STACK_LONG_JUMPS_H
#define SPT_LIB_STACK_LONG_JUMPS_H

#include "lib/stack/stack.h"

/* The top frame calls setjmp() from the block @call. */
void note_setjmp(struct stacks *stacks, struct call_stack *stack, u32 call);

/* Each function below follows the jump from block @from to block @to, or fails if no frame fits. */

/* @to is a landing pad of C++ or Rust, or an OCaml handler. */
bool catch_exception(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to);
/* @to follows a call of setjmp(). */
bool land_after_setjmp(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to);
/* @to is in a function that has a frame on the stack. */
bool land_in_function(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to);
/* @to is in a caller that the trace has not shown, below all known frames. */
bool land_below_all(struct stacks *stacks, struct call_stack *stack, u32 to);
/* @to is the start of a function, so any frame may fit. The returns that follow decide. */
void land_by_returns(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to);

#endif

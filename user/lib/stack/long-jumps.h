/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the frame in which an exception or a long jump lands, and leaves those above it. */
#ifndef SPT_LIB_STACK_LONG_JUMPS_H
#define SPT_LIB_STACK_LONG_JUMPS_H

#include "lib/stack/stack.h"

/* The top frame calls setjmp() from the block @call. */
void note_setjmp(struct stacks *stacks, struct call_stack *stack, u32 call);

/* Each takes the call edge from the block @from to the block @to, or fails if no frame fits. */

/* @to is a landing pad of C++ or Rust, or an OCaml handler. */
bool catch_exception(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to);
/* A call of setjmp() has returned to @to. */
bool land_after_setjmp(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to);
/* @to is in the function of a frame. */
bool land_in_function(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to);
/* @to is in a frame that the trace has not shown, below all that it has. */
bool land_below_all(struct stacks *stacks, struct call_stack *stack, u32 to);
/* @to begins a function, which may go on in place of any frame. The innermost always fits. */
void land_by_returns(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to);

#endif

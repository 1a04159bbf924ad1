/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Each goroutine has a call stack of its own, which it keeps while it waits and takes along to
 * another thread. The scheduler runs on the thread's own stack, and begins there afresh each time.
 */
#ifndef SPT_LIB_STACK_GOROUTINES_H
#define SPT_LIB_STACK_GOROUTINES_H

#include "lib/stack/stack.h"

/*
 * For a call edge from a block with EXIT_GO_LEAVE or EXIT_GO_ENTER. Both return the stack that goes
 * on.
 */
struct call_stack *goroutine_leave(struct stacks *stacks, struct call_stack *stack, u32 to);
struct call_stack *goroutine_enter(struct stacks *stacks, struct call_stack *stack, u32 from,
				   u32 to);
/*
 * Whether the call edge to be taken by goroutine_enter() resumes one that has not been seen to
 * park.
 */
bool goroutine_is_missing(struct stacks *stacks, const struct call_stack *stack, u32 from, u32 to);
void goroutines_save(struct stacks *stacks, struct snapshot *snapshot);
/* Empties every queue before a restore, which knows nothing of those that were made later. */
void goroutines_forget(struct stacks *stacks);
void goroutines_free(struct stacks *stacks);

#endif

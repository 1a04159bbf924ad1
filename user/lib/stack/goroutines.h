/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Each goroutine has its own call stack, which it keeps while it is parked and when it moves to
 * another thread. The scheduler runs on the thread's own stack, which starts empty each time.
 */
#ifndef SPT_LIB_STACK_GOROUTINES_H
#define SPT_LIB_STACK_GOROUTINES_H

#include "lib/stack/stack.h"

/*
 * Handle a call edge from a block with EXIT_GO_LEAVE or EXIT_GO_ENTER. Both return the stack on
 * which execution continues.
 */
struct call_stack *goroutine_leave(struct stacks *stacks, struct call_stack *stack, u32 to);
struct call_stack *goroutine_enter(struct stacks *stacks, struct call_stack *stack, u32 from,
				   u32 to);
/* Whether goroutine_enter() would resume a goroutine that has not been seen to park. */
bool goroutine_is_missing(struct stacks *stacks, const struct call_stack *stack, u32 from, u32 to);
void goroutines_save(struct stacks *stacks, struct snapshot *snapshot);
/* Empties every queue before a restore, since the snapshot lacks queues created after it. */
void goroutines_forget(struct stacks *stacks);
void goroutines_free(struct stacks *stacks);

#endif

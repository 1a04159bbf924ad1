/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A return that skips frames suspends a coroutine, and a return that matches no frame resumes one,
 * but the trace does not say which. Coroutines with the same chain of calls (a "shape") look alike,
 * so only the suspended shapes are kept. Of those that match the returns that follow, the one that
 * has waited longest is restored.
 */
#ifndef SPT_LIB_STACK_COROUTINES_H
#define SPT_LIB_STACK_COROUTINES_H

#include "lib/stack/stack.h"

/* Remembers the frames from index @first up, and pops them. */
void coroutine_suspend(struct stacks *stacks, struct call_stack *stack, size_t first);
/* Fails if no coroutine is known to wait for a return to the block @to. */
bool coroutine_resume(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to);
void coroutines_save(struct stacks *stacks, struct snapshot *snapshot);
void coroutines_free(struct coroutines *coroutines);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A return that skips frames leaves a coroutine, and one that fits no frame resumes one. The trace
 * does not say which. Only the shape of its frames matters, so the shapes that were left are kept,
 * and of those that fit the returns to come, the one that has waited longest is put back.
 */
#ifndef SPT_LIB_STACK_COROUTINES_H
#define SPT_LIB_STACK_COROUTINES_H

#include "lib/stack/stack.h"

/* Remembers the frames from @first up, and leaves them. */
void coroutine_suspend(struct stacks *stacks, struct call_stack *stack, size_t first);
/* Fails if no coroutine is known to wait for a return to the block @to. */
bool coroutine_resume(struct stacks *stacks, struct call_stack *stack, u32 from, u32 to);
void coroutines_save(struct stacks *stacks, struct snapshot *snapshot);
void coroutines_free(struct coroutines *coroutines);

#endif

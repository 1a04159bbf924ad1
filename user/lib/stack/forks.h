/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A child process begins with the frames that its parent had when it called fork() or vfork(). */
#ifndef SPT_LIB_STACK_FORKS_H
#define SPT_LIB_STACK_FORKS_H

#include "lib/stack/stack.h"

/* Tells each thread of its birth and of its children, from the sideband. */
void forks_init(struct stacks *stacks);
/* The thread is on its way back to user mode. It may have forked since it was last there. */
void forks_note(struct call_stack *stack);
/* @stack is empty, and @block is about to run. Fails unless that is how a child begins. */
bool fork_inherit(struct stacks *stacks, struct call_stack *stack, u32 block);
void forks_save(struct stacks *stacks, struct snapshot *snapshot);
void forks_free(struct stacks *stacks);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A child process begins with the frames that its parent had when it called fork() or vfork(). */
#ifndef SPT_LIB_STACK_FORKS_H
#define SPT_LIB_STACK_FORKS_H

#include "lib/stack/stack.h"

/* Links each thread to the fork that created it and to its own forks, from the sideband. */
void forks_init(struct stacks *stacks);
/* Call on a return to user mode. Saves the frames for any child forked since the last call. */
void forks_note(struct call_stack *stack);
/* Gives the empty @stack its parent's frames. Fails unless a new child can begin at @block. */
bool fork_inherit(struct stacks *stacks, struct call_stack *stack, u32 block);
void forks_save(struct stacks *stacks, struct snapshot *snapshot);
void forks_free(struct stacks *stacks);

#endif

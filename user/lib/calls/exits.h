/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Recognises blocks whose last branch looks like a plain call, return or jump, but is not. */
#ifndef SPT_LIB_CALLS_EXITS_H
#define SPT_LIB_CALLS_EXITS_H

#include "lib/calls/functions.h"

enum exit_kind {
	EXIT_UNEXAMINED,
	EXIT_PLAIN,
	EXIT_RETPOLINE,	   /* a return that stands for an indirect branch */
	EXIT_RETURN_THUNK, /* a return that skips the thunk's own internal call */
	/* The rest change the stack pointer, and must never be taken for plain branches. */
	EXIT_NONLOCAL,	  /* a long jump, a jump to an exception handler, or a coroutine switch */
	EXIT_LOADED_JUMP, /* a jump after loading the stack pointer; may go to a function's start */
	EXIT_GO_ENTER,
	EXIT_GO_LEAVE,
};

enum exit_kind examine_exit(struct functions *functions, u32 block);

static inline enum exit_kind exit_of(struct functions *functions, u32 block)
{
	if (likely(block < functions->by_block.count && functions->by_block.items[block].exit))
		return functions->by_block.items[block].exit;
	return examine_exit(functions, block);
}

static inline bool switches_stacks(struct functions *functions, u32 block)
{
	return exit_of(functions, block) >= EXIT_NONLOCAL;
}

#endif

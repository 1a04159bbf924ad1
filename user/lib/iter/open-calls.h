/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A plain call that has returned leaves a stack as it was. So to know the stack at the end of some
 * path references, it is enough to give the stacks those whose calls are still open there, and the
 * few that do something unusual. The costs of functions lose their meaning.
 */
#ifndef SPT_LIB_ITER_OPEN_CALLS_H
#define SPT_LIB_ITER_OPEN_CALLS_H

#include "lib/stack/stack.h"

/* All zeroes to begin with. */
struct open_calls {
	struct path_effect *effects; /* by cached path */
	size_t effects_size;
	VEC(u64) held; /* the places of those that the stacks have not been given yet */
	VEC(struct held_call) calls;
};

/* In place of stacks_take_path_refs(). */
void open_calls_take(struct open_calls *calls, struct stacks *stacks, struct moment *now,
		     const struct path_ref_run *run);
void open_calls_free(struct open_calls *calls);

#endif

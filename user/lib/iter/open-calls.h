/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A faster way to keep the stacks up to date while seeking. An ordinary call that has returned
 * leaves the stack as it was, so the cached paths within it can be skipped. The stacks get only the
 * paths whose calls are still open at the end of a run, and the few that do something unusual. As a
 * result, the stacks' costs for each function are wrong.
 */
#ifndef SPT_LIB_ITER_OPEN_CALLS_H
#define SPT_LIB_ITER_OPEN_CALLS_H

#include "lib/stack/stack.h"

/* All zeroes to begin with. */
struct open_calls {
	struct path_effect *effects; /* by cached path */
	size_t effects_size;
	VEC(u64) held; /* the places of paths that are held back, as their calls may yet return */
	VEC(struct held_call) calls;
};

/* Call this in place of stacks_take_path_refs(). */
void open_calls_take(struct open_calls *calls, struct stacks *stacks, struct moment *now,
		     const struct path_ref_run *run);
void open_calls_free(struct open_calls *calls);

#endif

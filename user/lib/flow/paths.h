/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the rest of the decoder may know of the cached paths that a batch's lanes have logged. */
#ifndef SPT_LIB_FLOW_PATHS_H
#define SPT_LIB_FLOW_PATHS_H

#include "lib/flow/flow.h"

/* The most branch bits that a path takes. */
#define PATH_BITS 5
/* The most blocks in a path. */
#define MAX_HOPS 256

/*
 * An entry in a lane's log has the number of a path, and whether that took a trace event although
 * it need not. A path's number is its first block, followed by the branch bits that select it.
 */
static inline u32 make_log_entry(size_t path, bool arrives)
{
	return 2 * path + arrives;
}

/* The entry after a range's last path has only the block that follows. */
static inline u32 make_last_entry(u32 next)
{
	return make_log_entry((size_t)next << PATH_BITS, false);
}

static inline u32 logged_path(u32 entry)
{
	return entry / 2;
}

static inline bool logged_arrival(u32 entry)
{
	return entry % 2;
}

static inline u32 logged_block(u32 entry)
{
	return logged_path(entry) >> PATH_BITS;
}

/* The size of an array with @each bytes for every possible path. */
static inline size_t size_by_path(const struct flow *flow, size_t each)
{
	return (((size_t)flow->last_row + 1) << PATH_BITS) * each;
}

/* Reserves such an array, zeroed. */
void *reserve_by_path(const struct flow *flow, size_t each);

struct path_steps {
	/* They have no addresses, and the last one's next block is NOWHERE. */
	struct step steps[MAX_HOPS];
	size_t count;
	u32 next;	   /* the block that follows; NOWHERE unless it is always the same */
	bool takes_target; /* its last branch always takes a trace event */
};

void path_expand(const struct flow *flow, u32 path, enum branch_rules rules,
		 struct path_steps *expanded);
/* Forgets all paths, and frees their memory. No thread may be decoding. */
void paths_forget(struct flow *flow);

#endif

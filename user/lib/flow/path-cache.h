/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Caches the path over several blocks that follows from a block and the next few branch bits. The
 * decoding threads share the cache without a lock. That is safe because a path's @reach, which marks
 * it valid, is written last, and two threads that write a path at once write the same bytes.
 */
#ifndef SPT_LIB_FLOW_PATH_CACHE_H
#define SPT_LIB_FLOW_PATH_CACHE_H

#include <stdint.h>

#include "lib/flow/paths.h"
#include "lib/flow/segment.h"

/*
 * The hot loop puts the blocks that may follow a path above the top of the return stack. One load
 * then picks the right one.
 */
enum stack_slot {
	SLOT_CALLER,
	SLOT_RETURNS_TO,
	SLOT_NEXT,
	SLOT_TARGET,
};

/* Each member is stored in the form that the hot loop needs, to save arithmetic there. */
struct cached_path {
	u32 returns_to; /* the return block of a call that the path leaves open, if any */
	u32 next;	/* NOWHERE if one of the two masks is set */
	u16 instructions;
	s8 to_caller;	/* all ones if it ends by returning from a call made before the path */
	s8 to_target;	/* all ones if it ends with an indirect branch */
	s8 stack_bytes; /* how far the top of the return stack moves, in bytes */
	union {
		u8 trace_event_bytes; /* how far the pointer to the next trace event moves */
		/* In a distance-based path: the traits by which its last target is inferred. */
		u8 traits;
	};
	union {
		u8 next_slot; /* an enum stack_slot, under RULES_TNT */
		u8 halfwords; /* of a distance-based path's code */
	};
	/*
	 * The least distance to the next trace event at which the path can be taken, or 0 if the
	 * path is not known yet. It is BIT_WIDTH for each branch bit used, plus 1 if the path runs
	 * on after its last bit, which is allowed before a target but not before a control event.
	 * It is negated if the path ends with an uncompressed return, whose target must be just there.
	 */
	s8 reach;
} __attribute__((aligned(16)));

/* The reach where no path can be cached, as at code that changes. It saves trying again. */
#define NO_PATH INT8_MIN

void path_cache_init(struct flow *flow);
void path_cache_free(struct flow *flow);

static inline size_t path_cache_index(size_t row, u64 bits)
{
	return (row << PATH_BITS) + (bits >> (64 - PATH_BITS));
}

static inline s32 path_reach(const struct cached_path *path)
{
	return __atomic_load_n(&path->reach, __ATOMIC_ACQUIRE);
}

/*
 * Computes and caches the path from @block, unless the block has not run often enough
 * yet. Except under RULES_TNT, the path ends at the first branch that may have a target
 * event, and sets @to_target; only the next trace event shows whether it has one.
 */
void path_cache_learn(struct flow *flow, u32 block, u64 bits, enum branch_rules rules);

#endif

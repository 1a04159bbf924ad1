/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Remembers where a block and the next few bits lead: a path over several blocks. The threads
 * share it, and read without a lock: a path is written once, and its reach last.
 */
#ifndef SPT_LIB_FLOW_PATH_CACHE_H
#define SPT_LIB_FLOW_PATH_CACHE_H

#include "lib/flow/flow.h"
#include "lib/flow/segment.h"

#define PATH_BITS 5

/* Each member is what the hot loop wants, so that it takes one load and no arithmetic. */
struct cached_path {
	u32 next;	/* NOWHERE if one of the two masks is set */
	u32 returns_to; /* from the call that it leaves open, if any */
	u16 instructions;
	s8 to_caller;	/* all ones if it ends with the return from a call that came before it */
	s8 to_target;	/* all ones if it ends with an indirect branch */
	s8 stack_bytes; /* by which the top of the return stack moves */
	union {
		u8 trace_event_bytes; /* likewise for the next trace event */
		/* In a distance-based path: one of these must allow @next or the caller. */
		u8 traits;
	};
	u8 halfwords; /* of a distance-based path's code */
	/*
	 * How far the next trace event must be, at least: the width of the cached path's bits, and
	 * half a bit more if it runs on past them, which only a target allows. 0 if the cached path
	 * is not known yet.
	 */
	u8 reach;
} __attribute__((aligned(16)));

/*
 * A path reference says that a cached path was taken. It holds the index of the path and, other than
 * under RULES_TNT, whether it came to a trace event.
 */
#define PATH_REF_ARRIVES 1

static inline u32 make_path_ref(size_t path, bool arrives)
{
	return 2 * path + arrives;
}

static inline u32 path_ref_index(u32 path_ref)
{
	return path_ref / 2;
}

static inline u32 path_ref_block(u32 path_ref)
{
	return path_ref_index(path_ref) >> PATH_BITS;
}

/* The size of an array that has so many bytes for each path reference. */
static inline size_t size_by_path_ref(const struct flow *flow, size_t each)
{
	return ((size_t)flow->last_row + 1) * (2 << PATH_BITS) * each;
}

/* Reserves such an array, zeroed. */
void *reserve_by_path_ref(const struct flow *flow, size_t each);

void path_cache_init(struct flow *flow);
void path_cache_free(struct flow *flow);

static inline size_t path_cache_index(size_t row, u64 bits)
{
	return (row << PATH_BITS) + (bits >> (64 - PATH_BITS));
}

static inline u32 path_reach(const struct cached_path *path)
{
	return __atomic_load_n(&path->reach, __ATOMIC_ACQUIRE);
}

/*
 * Works out the cached path from @block, unless only the walker can go on from there, or it is
 * not worth its memory yet. Other than under RULES_TNT, it ends at the first branch that may have a target, and sets @to_target. Only the
 * next trace event tells whether that branch has one.
 */
void path_cache_learn(struct flow *flow, u32 block, u64 bits, enum branch_rules rules);

#define MAX_HOPS 256

/* The blocks of the known cached path with this index. Returns how many there are. */
size_t path_cache_retrace(const struct cached_path *path_cache, struct graph *graph, u32 index,
			  enum branch_rules rules, u32 hops[MAX_HOPS]);

#endif

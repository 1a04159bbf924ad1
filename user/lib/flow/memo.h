/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Remembers where a block and the next few bits lead: a leap over several blocks. The threads
 * share it, and read without a lock: a leap is written once, and its reach last.
 */
#ifndef SPT_LIB_FLOW_MEMO_H
#define SPT_LIB_FLOW_MEMO_H

#include "lib/flow/graph.h"
#include "lib/flow/segment.h"

#define MEMO_BITS 5
/* Later blocks are left to the walker. The last row stays empty, and stands in for theirs. */
#define MEMO_LAST_ROW (BIT(18) - 1)
#define MEMO_SIZE     (((MEMO_LAST_ROW + 1) << MEMO_BITS) * sizeof(struct leap))

/* Each member is what the hot loop wants, so that it takes one load and no arithmetic. */
struct leap {
	u32 next;	/* NOWHERE if one of the two masks is set */
	u32 returns_to; /* from the call that it leaves open, if any */
	u16 instructions;
	s8 to_caller;	/* all ones if it ends with the return from a call that came before it */
	s8 to_target;	/* all ones if it ends with an indirect branch */
	s8 stack_bytes; /* by which the top of the return stack moves */
	union {
		u8 cue_bytes; /* likewise for the next cue */
		u8 traits;    /* in a measured leap: one of these must allow @next or the caller */
	};
	u8 halfwords; /* of a measured leap's code */
	/*
	 * How far the next cue must be, at least: the width of the leap's bits, and half a bit more
	 * if it runs on past them, which only a target allows. 0 if the leap is not known yet.
	 */
	u8 reach;
} __attribute__((aligned(16)));

/* A stride is a leap that was taken: its index, and whether a measured one came to a cue. */
#define STRIDE_ARRIVES 1
#define NR_STRIDES     (2 * MEMO_SIZE / sizeof(struct leap))

static inline u32 make_stride(size_t leap, bool arrives)
{
	return 2 * leap + arrives;
}

static inline u32 stride_leap(u32 stride)
{
	return stride / 2;
}

static inline u32 stride_block(u32 stride)
{
	return stride_leap(stride) >> MEMO_BITS;
}

static inline size_t memo_row(size_t block)
{
	return min(block, (size_t)MEMO_LAST_ROW);
}

static inline struct leap *memo_entry(struct leap *memo, size_t row, u64 bits)
{
	return memo + (row << MEMO_BITS) + (bits >> (64 - MEMO_BITS));
}

static inline u32 leap_reach(const struct leap *leap)
{
	return __atomic_load_n(&leap->reach, __ATOMIC_ACQUIRE);
}

/* Works out the leap from @block, unless only the walker can go on from there. */
void memo_learn(struct leap *memo, struct graph *graph, u32 block, u64 bits);
/*
 * The same for a block of measured segments. Such a leap ends at the first branch that may have a
 * target, and sets @to_target; only the distance tells whether it has one.
 */
void memo_learn_measured(struct leap *memo, struct graph *graph, u32 block, u64 bits);

#define MAX_HOPS 256

/* The blocks of the known leap with this index. Returns how many there are. */
size_t memo_retrace(const struct leap *memo, struct graph *graph, u32 index, bool measured,
		    u32 hops[MAX_HOPS]);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Remembers where a block and the next few bits lead: a leap over several blocks, packed into one
 * word so that threads can share the table without a lock. 0 is a leap that is not known yet.
 */
#ifndef SPT_FLOW_MEMO_H
#define SPT_FLOW_MEMO_H

#include "flow/segment.h"
#include "flow/graph.h"

#define MEMO_BITS 5
/* Later blocks are left to the walker. The last row stays empty, and stands in for theirs. */
#define MEMO_BLOCK_BITS 19
#define MEMO_LAST_ROW	(BIT(MEMO_BLOCK_BITS) - 1)
#define MEMO_SIZE	(BIT(MEMO_BLOCK_BITS + MEMO_BITS) * sizeof(u64))

/*
 * The reach: how far the next cue must be, at least. That is the width of the leap's bits, and
 * half a bit more if it runs on past them, which only a target allows.
 */
#define LEAP_REACH_MASK		0xf
#define LEAP_TO_TARGET		BIT(4) /* it ends with an indirect branch */
#define LEAP_TO_CALLER		BIT(5) /* or with the return from a call that came before it */
#define LEAP_PUSHES		BIT(6) /* it leaves one call open */
#define LEAP_INSTRUCTIONS_SHIFT 8
#define LEAP_INSTRUCTIONS_MASK	0xffff
#define LEAP_RETURN_SHIFT	24 /* the block to which that call returns */
#define LEAP_NEXT_SHIFT		44 /* the block that comes next, if neither TO flag is set */

static inline size_t memo_index(u32 block, u64 bits)
{
	return min(block, (u32)MEMO_LAST_ROW) << MEMO_BITS | bits >> (64 - MEMO_BITS);
}

/* Works out and stores the leap from @block. Returns 0 if only the walker can go on. */
u64 memo_learn(_Atomic u64 *memo, struct graph *graph, u32 block, u64 bits);

#endif

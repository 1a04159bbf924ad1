/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Finds the few branches at which the running function may change, in steps and in leaps. */
#ifndef SPT_LIB_CALLS_TURNS_H
#define SPT_LIB_CALLS_TURNS_H

#include "lib/flow/flow.h"
#include "lib/flow/memo.h"
#include "lib/calls/exits.h"

enum turn_kind {
	TURN_RETURN,
	TURN_CALL,
	TURN_JUMP, /* no turn after all, if its target has the same extent */
	TURN_OTHER,
};

/* One within a leap. */
struct turn {
	union {
		u32 returns_to;		     /* from a call */
		const struct symbol *extent; /* that a jump is in */
	};
	u32 from;
	u32 to;		  /* NOWHERE in the last block: the next stride begins there */
	u32 instructions; /* from the start of the leap, with those of @from */
	u8 kind;
};

/* A traced branch is one that takes a bit or a cue. */
#define MAX_ROUTE_BRANCHES   (MEMO_BITS + 1)
#define ROUTE_CUES_SHIFT     32
#define ROUTE_BRANCHES_SHIFT 48

/* A stride, as the clocks and the stacks see it. */
struct route {
	/* Its instructions, cues and traced branches, in one word so that one addition sums all. */
	u64 totals;
	u16 nr_turns;
	u16 cue_branch;		      /* the index of the one that takes a cue, if any */
	u16 ends[MAX_ROUTE_BRANCHES]; /* the instructions up to and with each traced branch */
	struct turn turns[];
};

struct routes {
	u32 *by_stride; /* where each is in @memory; one that is not known yet has no instructions */
	char *memory;
	size_t used;
};

void routes_init(struct routes *routes);
const struct route *routes_learn(struct routes *routes, struct functions *functions,
				 const struct flow *flow, u32 stride, bool measured);
void routes_free(struct routes *routes);

static inline u32 route_instructions(const struct route *route)
{
	return route->totals;
}

static inline bool always_turns(enum branch_kind kind)
{
	return BIT(kind) & (BIT(BRANCH_CALL) | BIT(BRANCH_RETURN) | BIT(BRANCH_INDIRECT_CALL) |
			    BIT(BRANCH_FAR_CALL) | BIT(BRANCH_FAR_RETURN));
}

static inline bool leaves_extent(struct functions *functions, u32 from, u32 to)
{
	return extent_of(functions, from) != extent_of(functions, to);
}

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What call stacks need of the flow: the few branches that may change the running function. */
#ifndef SPT_FLOW_TURN_H
#define SPT_FLOW_TURN_H

#include "flow/graph.h"

/*
 * A call, a return, or any other way from one symbol into another. If @from is NOWHERE, it is no
 * branch, and only says that the flow is at @to.
 */
struct turn {
	u32 from;
	u32 to;
	u32 instructions; /* since the turn before, with those of @from */
	u32 position;	  /* in its segment, to find its time */
};

static inline bool always_turns(enum branch_kind kind)
{
	return BIT(kind) & (BIT(BRANCH_CALL) | BIT(BRANCH_RETURN) | BIT(BRANCH_INDIRECT_CALL) |
			    BIT(BRANCH_FAR_CALL) | BIT(BRANCH_FAR_RETURN));
}

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The arcs of the control-flow graph, told apart by the calls that led to them. A large program has
 * millions, so each is found by a small number, its way, in a table of its context's own.
 */
#ifndef SPT_TOOLS_ANALYSIS_ARCS_H
#define SPT_TOOLS_ANALYSIS_ARCS_H

#include "lib/stack/stack.h"

#define ARCS_PER_PAGE 4096

enum arc_kind {
	ARC_ENTRY,  /* into a function from one call site; the context of the arcs within it */
	ARC_BRANCH, /* the code up to a branch, and the way that it went */
	/* These two are not the thread's own doing. */
	ARC_INTERRUPT,
	ARC_OFF_CPU,
};

struct arc {
	u32 id;
	enum arc_kind kind : 8;
	bool taken;
	bool is_page_fault : 1;
	bool is_preemption : 1;
	bool is_tracing : 1;	   /* it is the work of spt's own probes */
	const struct arc *context; /* NULL in the outermost entry, and if it could be anywhere */
	/* Of an entry; of an interrupt, its handler, or NULL if that was not traced. */
	const struct function *function;
	struct arc_table *inner; /* the arcs whose context it is */
	u32 block;		 /* that ends with the branch */
	u32 next;
};

/* All zeroes to begin with. */
struct arcs {
	VEC(struct arc *) pages;
	u32 count;
	struct table ways;
	VEC(struct recent_ways) recent; /* by block */
	struct arc_table *outermost;	/* those without a context */
};

/* The ID of the arc that is like @model, and has this @outcome. It is made if need be. */
u32 arcs_find(struct arcs *arcs, struct stacks *stacks, const struct arc *model, u64 outcome);
void arcs_free(struct arcs *arcs);

static inline const struct arc *arc_at(const struct arcs *arcs, u32 id)
{
	return &arcs->pages.items[id / ARCS_PER_PAGE][id % ARCS_PER_PAGE];
}

#endif

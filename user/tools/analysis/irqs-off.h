/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Follows each x86 CPU's interrupt flag through the code that ran, and keeps the longest stretch
 * with interrupts off for each place that turns them off. The trace holds no flags. So where the
 * code does not tell, the flag is unknown, and a stretch that borders on that is known only in part.
 */
#ifndef SPT_TOOLS_ANALYSIS_IRQS_OFF_H
#define SPT_TOOLS_ANALYSIS_IRQS_OFF_H

#include "tools/analysis/call-tree.h"
#include "tools/analysis/interrupt-flag.h"

#define MAX_STRETCH_PATHS 5

/* An instruction at one end of a stretch. */
struct stretch_end {
	bool is_seen; /* else the flag may have been clear beyond it */
	u32 block;
	u32 offset;
	u32 call; /* the block that called its function, or NOWHERE */
	const struct call_node *path;
};

struct path_cost {
	const struct call_node *path;
	struct cost self;
};

struct irqs_off_stretch {
	struct stretch_end first;
	struct stretch_end last;
	const struct stream *stream;
	const struct thread *thread;
	u64 start;
	struct cost cost;
};

/* The stretches that began at one place. */
struct irqs_off_site {
	u64 count;
	struct cost total;
	struct irqs_off_stretch longest;
	struct path_cost paths[MAX_STRETCH_PATHS]; /* the costliest in that */
	size_t nr_paths;
};

struct irqs_off {
	struct stacks stacks;
	/* Only stretches that these threads begin count. The timeline must hide none. */
	const struct selection *threads;
	bool by_time;
	/* The results. The sites are sorted at the end, the longest first. */
	VEC(struct irqs_off_site) sites;
	u64 count;
	struct cost total;
	u64 kernel_instructions;
	u64 unknown_instructions; /* of those, with the flag unknown */
	u64 nr_refuted; /* stretches that were dropped, since a maskable interrupt came in them */

	struct call_tree tree;
	struct flag_code code;
	struct table site_indexes;
	struct flag_follower *followers; /* by stream */
	VEC(struct saved_flags) by_stack;
};

/* Returns the view to run. */
struct view *irqs_off_init(struct irqs_off *irqs, const struct selection *threads, bool by_time);
void irqs_off_free(struct irqs_off *irqs);

#endif

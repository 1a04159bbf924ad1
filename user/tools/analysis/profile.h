/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A table of what ran and what it cost, grouped in one of several ways. */
#ifndef SPT_TOOLS_ANALYSIS_PROFILE_H
#define SPT_TOOLS_ANALYSIS_PROFILE_H

#include "tools/analysis/call-tree.h"
#include "tools/analysis/inlined-totals.h"

/* A row does not own its strings. Those that do not apply are NULL. */
struct profile_row {
	const char *function;
	const char *library; /* its path */
	const struct thread *thread;
	const char *file; /* of source */
	int line;
	u32 depth; /* in a tree, from 0 */
	u64 calls; /* of a line: how often it ran */
	struct cost self;
	struct cost total;
	const struct function *origin;		/* if the row is all of one function */
	const struct inlined_function *inlined; /* if its function is one */
};

struct profile {
	VEC(struct profile_row) rows;
	struct cost whole;
};

enum profile_order {
	ORDER_SELF,
	ORDER_TOTAL,
	ORDER_SELF_TIME,
	ORDER_TOTAL_TIME,
	ORDER_CALLS,
};

/* Each adds rows to @profile. Totals do not count recursive or nested calls twice. */
void profile_functions(struct profile *profile, const struct functions *functions);
/* With inlined functions too. Call after the timeline has run with @totals in its counts. */
void profile_inlined(struct profile *profile, struct inlined_totals *totals);
/*
 * By line of source. Code without lines gets one row for each function. With @names_inlined, a
 * line's function is the innermost inlined one. The rows last as long as @source.
 */
void profile_lines(struct profile *profile, struct functions *functions,
		   const struct block_count *counts, size_t nr_counts, struct inlined_code *source,
		   bool names_inlined);
/* Needs a tree by thread. */
void profile_threads(struct profile *profile, const struct call_tree *tree);
/* Leaves out paths that cost less than @least of the total. Do not sort the rows afterwards. */
void profile_paths(struct profile *profile, struct call_tree *tree, enum profile_order order,
		   double least);

void profile_sort(struct profile *profile, enum profile_order order);

/* Without figures. */
static inline struct profile_row function_row(const struct function *function)
{
	return (struct profile_row){ function->name, function->file->path,
				     .inlined = function->inlined };
}

static inline bool is_by_time(enum profile_order order)
{
	return order == ORDER_SELF_TIME || order == ORDER_TOTAL_TIME;
}

#endif

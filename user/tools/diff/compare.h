/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Pairs the threads of two runs, finds where each pair parts, and counts what they did. */
#ifndef SPT_TOOLS_DIFF_COMPARE_H
#define SPT_TOOLS_DIFF_COMPARE_H

#include "tools/diff/run.h"

#define NR_RUNS 2

/* Where a thread was when the runs parted. */
struct position {
	const struct thread_log *thread_log; /* NULL if this run has no such thread */
	const struct window *window;	     /* of the run's second pass */
	struct move move;		     /* what it did next */
};

struct parting {
	struct position sides[NR_RUNS];
	u64 nr_equal;	/* branches before it */
	bool after_gap; /* so it may be no difference at all */
};

struct function_counts {
	const char *name;
	u64 calls[NR_RUNS];
	u64 instructions[NR_RUNS];
};

struct diff {
	struct run *runs;
	VEC(struct parting) partings;	       /* the certain ones first, by time */
	VEC(struct function_counts) functions; /* those that differ, the most first */
	u64 nr_threads;
	u64 nr_branches;	   /* that were equal */
	u64 instructions[NR_RUNS]; /* that were looked at */
};

enum verdict {
	VERDICT_EQUAL,
	VERDICT_DIFFERENT,
	VERDICT_UNKNOWN,
};

/* @diff is zeroed but for its runs. Decodes them again as far as the partings. */
int compare_runs(struct diff *diff);
enum verdict diff_verdict(const struct diff *diff);
void diff_free(struct diff *diff);

void diff_print(const struct diff *diff);
void diff_print_json(const struct diff *diff);

#endif

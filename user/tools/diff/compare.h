/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Pairs the threads of two runs, finds where each pair first differs, and compares their counts. */
#ifndef SPT_TOOLS_DIFF_COMPARE_H
#define SPT_TOOLS_DIFF_COMPARE_H

#include "tools/diff/run.h"

#define NR_RUNS 2

/* Where one run's thread was at the first difference. */
struct position {
	const struct thread_log *thread_log; /* NULL if this run has no such thread */
	const struct window *window;	     /* filled in by the run's second pass */
	struct move move;		     /* what it did next */
};

/* The first difference between a pair of threads. */
struct divergence {
	struct position sides[NR_RUNS];
	u64 nr_equal;	/* equal branches before it */
	bool after_gap; /* the gap may then be the only cause */
};

struct function_counts {
	const char *name;
	u64 calls[NR_RUNS];
	u64 instructions[NR_RUNS];
};

struct diff {
	struct run *runs;
	VEC(struct divergence) divergences;    /* by time, those after a gap last */
	VEC(struct function_counts) functions; /* those that differ, the largest difference first */
	u64 nr_threads;
	u64 nr_branches;	   /* that were equal */
	u64 instructions[NR_RUNS]; /* that were compared */
};

enum verdict {
	VERDICT_EQUAL,
	VERDICT_DIFFERENT,
	VERDICT_UNKNOWN,
};

/* @diff must be zeroed except for its runs. Decodes them again, up to the differences. */
int compare_runs(struct diff *diff);
enum verdict diff_verdict(const struct diff *diff);
void diff_free(struct diff *diff);

void diff_print(const struct diff *diff);
void diff_print_json(const struct diff *diff);

#endif

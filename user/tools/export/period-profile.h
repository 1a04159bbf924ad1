/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What each function and call path cost in each process and period of time, with running and
 * waiting time kept separately. The page sums these up for the range that the user selects. All
 * periods have the same length, which doubles whenever there would be too many rows.
 */
#ifndef SPT_TOOLS_EXPORT_PERIOD_PROFILE_H
#define SPT_TOOLS_EXPORT_PERIOD_PROFILE_H

#include "lib/stack/paired-calls.h"
#include "tools/export/path-table.h"

/* Paths are followed to this depth. */
#define MAX_PATH_DEPTH 1000
/* The index of the pseudo-process into which processes are merged if there are too many rows. */
#define OTHER_PROCESSES 0

/* Times are on the sideband's clock, from the trace's origin; or else they count instructions. */
struct period_profile {
	struct path_table tree;
	struct period_table functions; /* exact */
	struct period_table paths;     /* without the cheapest of each period, and without self */
	u64 first_time;
	u64 last_time;
	unsigned int nr_ranks; /* a path has a row only if its usage_rank() is below this */
	unsigned int shift;    /* a period is 2 to this power long */

	VEC(struct stack_account) accounts; /* by stack_index() */
	VEC(struct recent_row) recent;	    /* by function */
	u64 nr_taken;			    /* by period_profile_take_call() */
	struct period_table wholes;	    /* the total of each process and period */
	u32 last_whole;			    /* the row that was asked for last */
	struct usage whole;
	struct table process_of_pid;
	VEC(bool) is_other; /* by process */
	size_t nr_functions;
	size_t nr_accounts; /* that are in use */
};

void period_profile_init(struct period_profile *profile);
/* For the stack view's callbacks of these names. */
void period_profile_enter(struct period_profile *profile, struct stacks *stacks,
			  struct call_stack *stack);
void period_profile_leave(struct period_profile *profile, struct stacks *stacks,
			  struct call_stack *stack);
/*
 * For calls that lie no deeper than MAX_TRACK_DEPTH. Fails, and changes nothing, if they reach the
 * next period or may fill a table.
 */
bool period_profile_take_call(struct period_profile *profile, struct stacks *stacks,
			      struct call_stack *stack, const struct paired_call *first);
void period_profile_wait(struct period_profile *profile, struct stacks *stacks,
			 const struct call_stack *stack, u64 until);
/* Finishes the profile, keeping at most @max_paths paths and @max_path_rows (fewer) path rows. */
void period_profile_end(struct period_profile *profile, size_t max_paths, size_t max_path_rows);
/* The index of the process that the stack's costs went to. */
u32 period_profile_process(const struct period_profile *profile, size_t stack_index);
void period_profile_free(struct period_profile *profile);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Follows the processes that a signal ended, to find the thread that took it and where it was. */
#ifndef SPT_TOOLS_VIEWS_CRASHES_H
#define SPT_TOOLS_VIEWS_CRASHES_H

#include "lib/stack/stack.h"

/* Where a thread was last seen in user space. */
struct crash_site {
	const struct sideband_event *status; /* of its process; NULL if unknown */
	bool has_looked;		     /* for that */
	u64 order;			     /* among all sites; 0 until it has been seen */
	struct moment now;
	u64 address;
	u64 last_branch;
	bool is_final;	  /* it entered the kernel there, and no later trace of it is missing */
	bool interrupted; /* not by a system call */
	/* From crashes_conclude(). */
	bool took_signal;
};

struct crashes {
	bool needs_no_stacks; /* then the last of each run of steps is enough */
	const struct timeline *timeline;
	VEC(struct sideband_event) statuses; /* by process, then by time */
	bool follows_threads;
	bool keeps_stacks;
	struct stacks stacks;
	struct crash_site *sites; /* by thread */
	VEC(struct crash_site *) followed;
	u64 order;
};

/* Takes @crashes that are zeroed but for their first member. */
void crashes_begin(struct crashes *crashes, const struct timeline *timeline);
/* Each takes all of the flow, and returns whether the thread's site has moved to there. */
bool crashes_step(struct crashes *crashes, const struct moment *now, const struct step *step);
bool crashes_event(struct crashes *crashes, const struct moment *now,
		   const struct flow_event *event);
bool crashes_gap(struct crashes *crashes, const struct moment *now, const struct gap *gap);
/* In place of steps, before the tail of a selection that has one. */
void crashes_path_refs(struct crashes *crashes, struct moment *now, struct path_ref_run *run);
/* Leaves in @crashes->followed the threads to show, with the most telling last. */
void crashes_conclude(struct crashes *crashes);
void crashes_free(struct crashes *crashes);

/* Whether the recording knows that no fault of the thread at @now ended its process. */
bool crashes_clear_thread(struct crashes *crashes, const struct moment *now);
/* Such as "SIGSEGV". The caller frees the results. */
char *signal_name(u64 number);
/* One line that names the thread and the signal. */
char *describe_crash(const struct crash_site *site);

/*
 * Shows the user-space frames of the thread that ran at @now. @address is its current instruction,
 * and @last_branch the address of the branch that led there, or 0 if unknown.
 */
void show_backtrace(struct stacks *stacks, const struct moment *now, u64 address, u64 last_branch);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A traced thread. */
#ifndef SPT_RECORD_SOFTWARE_TRACEE_H
#define SPT_RECORD_SOFTWARE_TRACEE_H

#include <sys/ptrace.h>
#include <sys/user.h>

#include "record/software/mm.h"

#define SYSCALL_SIZE 2

#define SETS_UNFIT_FLAGS "sets the trap flag or the alignment check flag"

/* A system call that is not in the log yet, because the thread is native. */
struct system_call {
	bool is_open;
	bool has_entered;   /* and not yet come back */
	bool was_rewritten; /* its result was EINTR */
	u32 number;
	u64 args[6];
	s64 result;
	u64 began;
	/* An argument that is changed while the call is restarted, and the program's value. */
	unsigned long long *changed;
	u64 original;
};

struct tracee {
	struct tracer *tracer;
	struct tracee *next;
	pid_t tid;
	pid_t pid; /* 0 until its parent has reported it */
	char comm[COMM_SIZE];
	struct mm *mm; /* NULL before the command's exec, and once the thread exits */
	struct slot *slot;
	int slot_index;
	struct thread_log *log;
	u64 epoch;	/* in which its trace last began */
	u64 entered_at; /* its time as it last went into the cache */

	bool is_in_cache;
	bool is_being_stopped; /* in place of an answer to its request */
	bool is_parked;	       /* it is stopped, and waits for its parent or for its release */
	bool is_group_stopped;
	bool is_stepping;
	bool pops_unfit_flags; /* with its next instruction */
	bool leaves_alone;
	u64 watched_call; /* the address of a system call that it is to make natively */
	u32 branch_site;  /* of the indirect branch that has led to its pc, or 0 */
	int last_signal;
	u32 orphan_rounds; /* of the tracer's chores, for which it has had no parent */

	/* These hold while it is native. */
	struct user_regs_struct regs;
	u64 cache_rip; /* where it stopped */
	bool was_in_check;
	bool is_tracing; /* its log ends with a timestamp, which is at @logged_pc */
	u64 logged_pc;
	u32 log_end;
	u64 time;
	u64 running_since; /* by the TSC; 0 while its clock stands still */
	struct system_call call;
};

/* tracee.c */
struct tracee *tracee_find(const struct tracer *tracer, pid_t tid);
struct tracee *tracee_create(struct tracer *tracer, pid_t tid);
void tracee_free(struct tracee *tracee);
/* Returns whether the name has changed. */
bool tracee_read_name(struct tracee *tracee);
void tracee_add_event(struct tracee *tracee, struct sideband_event event);
/* A number in /proc/TID/status; @column counts from 0. With a @base of 0, the first letter. */
u64 tracee_status(const struct tracee *tracee, const char *name, int column, int base);
/* The thread's time, whether it is native or in the cache. */
u64 tracee_time(const struct tracee *tracee);

/* Fails if the address space has too many threads. */
int tracee_open_log(struct tracee *tracee);
void tracee_close_log(struct tracee *tracee);
/* These are for a native thread. */
void tracee_log_time(struct tracee *tracee, u64 pc);
void tracee_log_interrupt(struct tracee *tracee);
void tracee_log_outcome(struct tracee *tracee, bool is_taken);
/* Call this when the thread is about to run the instruction at @pc natively. */
void tracee_log_native_start(struct tracee *tracee, u64 pc);
void tracee_log_call(struct tracee *tracee);

/* state.c */
/* Reads the registers, and makes the thread native. Fails unless it is stopped. */
int tracee_fetch(struct tracee *tracee);
void tracee_store(struct tracee *tracee);
/* Lets a native thread run on in the cache. */
void tracee_enter(struct tracee *tracee, u32 entry);
/* Answers a thread's request, and lets it continue at @entry. */
void tracee_answer(struct tracee *tracee, u32 entry);

/* stops.c */
void tracee_release_orphan(struct tracee *tracee);

/* steps.c; returns NULL once the thread runs or has stopped again, or else why it cannot. */
const char *tracee_step_while_unfit(struct tracee *tracee);

/* inject.c */
struct injection {
	struct tracee *tracee;
	u64 address; /* of a syscall instruction */
	u64 blocked;
	bool has_failed;
};

/* Waits for a stop without consuming it. Returns the si_status of waitid(), or 0. */
int tracee_next_stop(struct tracee *tracee);
/* Makes a stopped, native thread run system calls for the tracer. */
void inject_begin(struct injection *injection, struct tracee *tracee);
/* Returns the result, or minus an errno value. */
long inject_call(struct injection *injection, long number, u64 first, u64 second, u64 third);
void inject_end(struct injection *injection);

/* restart.c */
bool call_will_restart(const struct tracee *tracee);
/* Call this when a native thread's system call has returned. */
void call_take_result(struct tracee *tracee);
/* Call this when it enters a system call, which may be a restart. */
void call_take_entry(struct tracee *tracee);
/* A stop by job control does end some calls with EINTR. */
void call_take_group_stop(struct tracee *tracee);
/* Warns if a signal that the program ignores has cut its call short. */
void call_take_signal(struct tracee *tracee, int signal);
/* Logs the call, if there is one. */
void call_close(struct tracee *tracee);

/* syscalls.c */
enum call_verdict {
	CALL_ALLOWED,
	CALL_WATCHED, /* it is made natively, and syscall_take_effects() follows */
	CALL_POSTPONED,
	CALL_UNTRACED, /* the thread is being let go */
};

void syscall_write_policies(const struct mm *mm);
bool syscall_may_wait(u32 number, s64 result);
bool syscall_changes_mappings(u32 number);
enum call_verdict syscall_judge(struct tracee *tracee, u32 number, const u64 *args);
void syscall_take_effects(struct tracee *tracee);
/* The flags of the clone that a stopped thread is in. */
u64 syscall_clone_flags(const struct tracee *tracee);

static inline long tracee_ptrace(const struct tracee *tracee, enum __ptrace_request request,
				 long data)
{
	return ptrace(request, tracee->tid, 0, data);
}

#endif

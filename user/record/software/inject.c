// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Makes a thread run system calls for the tracer. It uses a syscall instruction in the vDSO, so
 * that the program's code need not be changed.
 */
#include <errno.h>
#include <sys/wait.h>

#include "record/software/tracee.h"

#define SYSCALL_STOP  (SIGTRAP | 0x80)
#define MAX_VDSO_SIZE (16 * KIB)

static u64 find_syscall(struct mm *mm)
{
	u8 bytes[MAX_VDSO_SIZE];

	mm_read_mappings(mm);
	vec_for_each(mapping, &mm->mappings) {
		size_t size = min(mapping->end - mapping->start, MAX_VDSO_SIZE);
		const u8 *found;

		if (strcmp(mapping->path, "[vdso]") != 0 ||
		    !mm_read(mm, mapping->start, bytes, size))
			continue;
		found = memmem(bytes, size, "\x0f\x05", SYSCALL_SIZE);
		return found ? mapping->start + (found - bytes) : 0;
	}
	return 0;
}

int tracee_next_stop(struct tracee *tracee)
{
	siginfo_t stop = {};

	if (TEMP_FAILURE_RETRY(
		    waitid(P_PID, tracee->tid, &stop, WSTOPPED | WEXITED | WNOWAIT | __WALL)) ||
	    stop.si_code != CLD_TRAPPED || stop.si_status >> 8 == PTRACE_EVENT_EXIT)
		return 0;
	if (stop.si_status >> 8 == PTRACE_EVENT_STOP)
		tracee->is_group_stopped = (stop.si_status & 0xff) != SIGTRAP;
	return stop.si_status;
}

/* SIGSTOP cannot be blocked. It is delivered, and takes effect when the injection is over. */
static int run_to_syscall_stop(struct tracee *tracee)
{
	int status = 0;

	while (status != SYSCALL_STOP) {
		if (status && status != SIGSTOP && status >> 8 != PTRACE_EVENT_STOP)
			return -1;
		if (tracee_ptrace(tracee, PTRACE_SYSCALL, status == SIGSTOP ? SIGSTOP : 0))
			return -1;
		status = tracee_next_stop(tracee);
		if (!status)
			return -1;
	}
	return 0;
}

void inject_begin(struct injection *injection, struct tracee *tracee)
{
	const u64 all = U64_MAX;

	*injection = (struct injection){ tracee, .address = find_syscall(tracee->mm) };
	injection->has_failed =
		!injection->address ||
		ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(all), &injection->blocked) ||
		ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(all), &all);
}

long inject_call(struct injection *injection, long number, u64 first, u64 second, u64 third)
{
	struct tracee *tracee = injection->tracee;
	struct user_regs_struct regs = tracee->regs;

	regs.rip = injection->address;
	regs.orig_rax = -1;
	regs.eflags &= ~UNFIT_FLAGS;
	regs.rax = number;
	regs.rdi = first;
	regs.rsi = second;
	regs.rdx = third;
	if (injection->has_failed || tracee_ptrace(tracee, PTRACE_SETREGS, (long)&regs))
		injection->has_failed = true;
	/* It stops at the call's entry, and at its exit. */
	for (int stop = 0; stop < 2 && !injection->has_failed; stop++)
		injection->has_failed = run_to_syscall_stop(tracee);
	if (injection->has_failed || tracee_ptrace(tracee, PTRACE_GETREGS, (long)&regs))
		return -ESRCH;
	return (long)regs.rax;
}

void inject_end(struct injection *injection)
{
	struct tracee *tracee = injection->tracee;

	if (!injection->address)
		return;
	tracee_store(tracee);
	/*
	 * The kernel does these only when it resumes a thread from a stop in its signal handling.
	 */
	if (!injection->has_failed && (call_will_restart(tracee) || tracee->is_group_stopped) &&
	    !tracee_ptrace(tracee, PTRACE_INTERRUPT, 0) && !tracee_ptrace(tracee, PTRACE_CONT, 0))
		tracee_next_stop(tracee);
	ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(injection->blocked), &injection->blocked);
}

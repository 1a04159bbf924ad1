// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * System calls of native threads. Under ptrace, a call is interrupted by the tracer, and by signals
 * that the program ignores. The kernel restarts most calls then; this restarts the others.
 */
#include <errno.h>
#include <signal.h>
#include <sys/syscall.h>

#include "record/software/syscall-names.h"
#include "record/software/tracee.h"

enum timeout_kind {
	NO_TIMEOUT,
	IN_MILLISECONDS,
	IN_TIMESPEC,
};

/* The calls that end with EINTR even if no handler runs. Those on sockets do if they can time out. */
static const struct interruptible {
	u16 number;
	u8 timeout_kind;
	u8 timeout; /* which argument that is */
} interruptible_calls[] = {
	{ SYS_epoll_wait, IN_MILLISECONDS, 3 },
	{ SYS_epoll_pwait, IN_MILLISECONDS, 3 },
	{ SYS_epoll_pwait2, IN_TIMESPEC, 3 },
	{ SYS_rt_sigtimedwait, IN_TIMESPEC, 2 },
	{ SYS_semtimedop, IN_TIMESPEC, 3 },
	{ SYS_io_getevents, IN_TIMESPEC, 4 },
	{ .number = SYS_io_uring_enter },
	{ .number = SYS_semop },
	{ .number = SYS_accept },
	{ .number = SYS_accept4 },
	{ .number = SYS_connect },
	{ .number = SYS_read },
	{ .number = SYS_readv },
	{ .number = SYS_recvfrom },
	{ .number = SYS_recvmsg },
	{ .number = SYS_recvmmsg },
	{ .number = SYS_write },
	{ .number = SYS_writev },
	{ .number = SYS_sendto },
	{ .number = SYS_sendmsg },
	{ .number = SYS_sendmmsg },
	{ .number = SYS_sendfile },
};

static const struct interruptible *find_interruptible(u32 number)
{
	for (size_t i = 0; i < ARRAY_SIZE(interruptible_calls); i++)
		if (interruptible_calls[i].number == number)
			return &interruptible_calls[i];
	return NULL;
}

bool call_will_restart(const struct tracee *tracee)
{
	return (s64)tracee->regs.orig_rax >= 0 && is_restart_code((s64)tracee->regs.rax);
}

void call_take_result(struct tracee *tracee)
{
	struct user_regs_struct *regs = &tracee->regs;
	struct system_call *call = &tracee->call;

	if (call->changed)
		*call->changed = call->original;
	call->changed = NULL;
	call->has_entered = false;
	call->result = call->number == SYS_rt_sigreturn ? NO_RESULT : (s64)regs->rax;
	/* The kernel turns this back into EINTR if a handler does run. */
	call->was_rewritten = (s64)regs->rax == -EINTR && (s64)regs->orig_rax >= 0 &&
			      find_interruptible(regs->orig_rax);
	if (call->was_rewritten)
		regs->rax = -ERESTARTNOHAND;
}

static void shorten_timeout(struct tracee *tracee, const struct interruptible *kind)
{
	struct user_regs_struct *regs = &tracee->regs;
	struct system_call *call = &tracee->call;
	unsigned long long *const args[] = { &regs->rdi, &regs->rsi, &regs->rdx, &regs->r10,
					     &regs->r8 };
	unsigned long long *timeout = args[kind->timeout];
	u64 waited = mul_div(tracee->time - call->began, NSEC_PER_SEC, tracee->tracer->clock_hz);
	struct timespec given;
	u128 left;

	call->changed = timeout;
	call->original = *timeout;
	if (kind->timeout_kind == IN_MILLISECONDS && (int)*timeout > 0) {
		*timeout = (int)*timeout - min((u64)(int)*timeout, waited / 1000000);
	} else if (kind->timeout_kind == IN_TIMESPEC && *timeout &&
		   mm_read(tracee->mm, *timeout, &given, sizeof(given))) {
		left = (u128)given.tv_sec * NSEC_PER_SEC + given.tv_nsec;
		left -= min(left, (u128)waited);
		tracee->slot->timeout =
			(struct timespec){ left / NSEC_PER_SEC, left % NSEC_PER_SEC };
		*timeout = tracee->slot->self + offsetof(struct slot, timeout);
	}
	tracee_store(tracee);
}

void call_take_entry(struct tracee *tracee)
{
	const struct user_regs_struct *regs = &tracee->regs;
	struct system_call *call = &tracee->call;
	const struct interruptible *kind = find_interruptible(regs->orig_rax);

	if (!call->is_open) {
		if (tracee->slot) {
			/* After an attach, this instruction may not be in the capture yet. */
			mm_translate(tracee->mm, regs->rip - SYSCALL_SIZE, false);
			tracee_log_native_start(tracee, regs->rip - SYSCALL_SIZE);
		}
		*call = (struct system_call){
			.is_open = true,
			.number = regs->orig_rax,
			.args = { regs->rdi, regs->rsi, regs->rdx, regs->r10, regs->r8, regs->r9 },
			.began = tracee->time,
		};
	} else if (kind && kind->timeout_kind && tracee->slot && !tracee->mm->is_leaving) {
		shorten_timeout(tracee, kind);
	}
	call->has_entered = true;
	call->result = NO_RESULT;
}

void call_take_group_stop(struct tracee *tracee)
{
	if (!tracee->call.was_rewritten || !call_will_restart(tracee))
		return;
	tracee->call.was_rewritten = false;
	tracee->regs.rax = -EINTR;
	tracee_store(tracee);
}

static bool is_ignored(const struct tracee *tracee, int signal)
{
	u64 by_default = BIT(SIGCHLD - 1) | BIT(SIGCONT - 1) | BIT(SIGURG - 1) | BIT(SIGWINCH - 1);

	return (tracee_status(tracee, "SigIgn:", 0, 16) |
		(by_default & ~tracee_status(tracee, "SigCgt:", 0, 16))) &
	       BIT(signal - 1);
}

void call_take_signal(struct tracee *tracee, int signal)
{
	const struct system_call *call = &tracee->call;

	if (call->is_open && (call->number == SYS_write || call->number == SYS_sendto) &&
	    call->result > 0 && (u64)call->result < call->args[2] && signal != SIGPIPE &&
	    is_ignored(tracee, signal))
		writer_warn(
			tracee->tracer->writer,
			"a write of %s was cut short by SIG%s, which it ignores, as under any debugger",
			tracee->comm, sigabbrev_np(signal) ?: "RT");
}

void call_close(struct tracee *tracee)
{
	struct system_call *call = &tracee->call;

	if (call->is_open) {
		if (syscall_may_wait(call->number, call->result))
			tracee->time = max(tracee->time, (u64)tracee->tracer->bell->latest);
		tracee_log_call(tracee);
	}
	*call = (struct system_call){};
}

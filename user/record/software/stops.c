// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Handles each kind of ptrace stop. */
#include <errno.h>
#include <sched.h>
#include <sys/wait.h>
#include <x86intrin.h>

#include "lib/base/unaligned.h"
#include "record/software/instruction.h"
#include "record/software/tracee.h"

#define SYSCALL_STOP (SIGTRAP | 0x80)
#define ADDRESS_BITS 48
/* The signals that dump core. */
#define CRASH_SIGNALS                                                                           \
	(BIT(SIGQUIT) | BIT(SIGILL) | BIT(SIGTRAP) | BIT(SIGABRT) | BIT(SIGBUS) | BIT(SIGFPE) | \
	 BIT(SIGSEGV) | BIT(SIGXCPU) | BIT(SIGXFSZ) | BIT(SIGSYS))

/* The thread stops again before it runs any instruction of the program, other than a syscall. */
static void run_natively(struct tracee *tracee, int signal)
{
	if (tracee->call.is_open)
		tracee->running_since = __rdtsc();
	tracee_ptrace(tracee, PTRACE_SYSCALL, signal);
}

/* The kernel handles @signal and any others, and may enter a handler, before the next stop. */
static void run_through_signals(struct tracee *tracee, int signal)
{
	tracee_ptrace(tracee, PTRACE_INTERRUPT, 0);
	tracee_ptrace(tracee, PTRACE_SYSCALL, signal);
}

static void detach(struct tracee *tracee)
{
	/* If it has been killed, waitpid() has yet to report that. */
	tracee->is_parked = false;
	if (!tracee_ptrace(tracee, PTRACE_DETACH, 0))
		tracee_free(tracee);
}

/* The cache can be unmapped once no thread is in it, and until then none may change the code. */
static void release_parked(struct mm *mm)
{
	VEC(struct tracee *) parked = {};

	vec_for_each(tracee, &mm->tracees)
		if ((*tracee)->is_in_cache)
			return;
	vec_for_each(tracee, &mm->tracees)
		if ((*tracee)->is_parked)
			*vec_push(&parked) = *tracee;
	vec_for_each(tracee, &parked)
		mm_unmap(mm, *tracee);
	vec_for_each(tracee, &parked)
		detach(*tracee);
	vec_free(&parked);
}

static void end_trace(struct tracee *tracee)
{
	if (tracee->call.is_open && call_will_restart(tracee))
		tracee->call.result = NO_RESULT;
	call_close(tracee);
	tracee_close_log(tracee);
}

static void let_go(struct tracee *tracee)
{
	end_trace(tracee);
	if (!tracee->mm->is_leaving) {
		detach(tracee);
		return;
	}
	tracee->is_parked = true;
	release_parked(tracee->mm);
}

/* A branch to an address that is not canonical faults before it has any effect. */
static void undo_wild_branch(struct tracee *tracee)
{
	const struct cache *cache = &tracee->mm->cache;
	struct user_regs_struct *regs = &tracee->regs;
	u8 bytes[2 * MAX_INSN_SIZE] = {};
	struct spot spot;
	struct insn insn;

	if (!tracee->branch_site || sign_extend(regs->rip, ADDRESS_BITS) == regs->rip ||
	    !cache_find_spot(cache, cache->address + tracee->branch_site, &spot))
		return;
	(void)!pread(tracee->mm->memory, bytes, MAX_INSN_SIZE, (off_t)spot.pc);
	insn_decode(&insn, bytes, MAX_INSN_SIZE);
	if (insn.kind == INSN_RETURN)
		regs->rsp -= sizeof(u64) + insn.distance;
	else if (insn.kind == INSN_INDIRECT_CALL)
		regs->rsp += sizeof(u64);
	regs->rip = spot.pc;
	tracee_store(tracee);
}

/* The processor itself raises the fault, so the signal is just what it would be. */
static void step_into_trap(struct tracee *tracee)
{
	if (!tracee->is_tracing)
		tracee_log_time(tracee, tracee->regs.rip);
	undo_wild_branch(tracee);
	tracee->branch_site = 0;
	tracee->is_stepping = true;
	tracee_ptrace(tracee, PTRACE_SINGLESTEP, 0);
}

static bool is_dying(const struct tracee *tracee)
{
	siginfo_t info;

	return tracee_ptrace(tracee, PTRACE_GETSIGINFO, (long)&info) ||
	       info.si_code >> 8 == PTRACE_EVENT_EXIT;
}

/* Returns NULL, or why the thread cannot be traced. */
static const char *prepare(struct tracee *tracee)
{
	const struct user_regs_struct *regs = &tracee->regs;
	struct mm *mm = tracee->mm;
	const char *obstacle;

	if (regs->gs_base || regs->gs)
		return "uses the GS segment";
	if (regs->eflags & BIT(TRAP_FLAG_BIT))
		return SETS_UNFIT_FLAGS;
	obstacle = mm->segment ? NULL : mm_map(mm, tracee);
	if (obstacle)
		return obstacle;
	if (regs->cs != USER_CS)
		return "runs 32-bit code";
	if (!tracee->slot && tracee_open_log(tracee))
		return "has more than 2048 threads";
	return NULL;
}

/* Returns NULL once the thread runs, or else why it cannot. */
static const char *run(struct tracee *tracee)
{
	struct translation translation;

	if (tracee->is_group_stopped) {
		call_take_group_stop(tracee);
		tracee->running_since = __rdtsc();
		tracee_ptrace(tracee, PTRACE_LISTEN, 0);
		return NULL;
	}
	if (call_will_restart(tracee)) {
		run_natively(tracee, 0);
		return NULL;
	}
	call_close(tracee);
	if (tracee->watched_call && tracee->regs.rip == tracee->watched_call) {
		run_natively(tracee, 0);
		return NULL;
	}
	tracee->watched_call = 0;
	if (tracee->pops_unfit_flags || tracee->regs.eflags & UNFIT_FLAGS) {
		tracee->pops_unfit_flags = false;
		return tracee_step_while_unfit(tracee);
	}
	translation = mm_translate(tracee->mm, tracee->regs.rip, false);
	if (translation.misfit || tracee->mm->is_leaving)
		return translation.misfit ?: "";
	if (translation.entry)
		tracee_enter(tracee, translation.entry);
	else
		step_into_trap(tracee);
	return NULL;
}

static void resume(struct tracee *tracee)
{
	struct mm *mm = tracee->mm;
	const char *obstacle;

	if (!mm) {
		if (tracee->tracer->is_ending)
			detach(tracee);
		else
			tracee_ptrace(tracee,
				      tracee->is_group_stopped ? PTRACE_LISTEN : PTRACE_CONT, 0);
		return;
	}
	if (tracee->tracer->is_ending)
		mm_leave(mm, NULL);
	if (!mm->is_leaving && !tracee->leaves_alone) {
		obstacle = prepare(tracee) ?: run(tracee);
		/* An obstacle in a thread that has just been killed needs no warning. */
		if (!obstacle || is_dying(tracee))
			return;
		tracee->is_parked = true;
		mm_leave(mm, obstacle);
	}
	let_go(tracee);
}

/*
 * These signals carry the instruction's address, which must be the program's and not the cache's.
 */
static void correct_address(struct tracee *tracee, siginfo_t *info)
{
	if (info->si_code <= 0 || !tracee->cache_rip || (u64)info->si_addr != tracee->cache_rip)
		return;
	info->si_addr = (void *)tracee->regs.rip;
	tracee_ptrace(tracee, PTRACE_SETSIGINFO, (long)info);
}

static void take_signal(struct tracee *tracee, int signal, bool was_stepping)
{
	siginfo_t info = {};

	if (signal < 32 && CRASH_SIGNALS & BIT(signal))
		tracee_ptrace(tracee, PTRACE_GETSIGINFO, (long)&info);
	if (was_stepping && signal == SIGTRAP && info.si_code == TRAP_TRACE) {
		tracee->is_parked = true;
		mm_leave(tracee->mm, "runs an instruction that spt cannot translate");
		let_go(tracee);
		return;
	}
	/* A check could not read the code. If the program cannot run it either, it faults again. */
	if (tracee->was_in_check && (signal == SIGSEGV || signal == SIGBUS) && info.si_code > 0) {
		tracee->was_in_check = false;
		tracee->cache_rip = 0;
		step_into_trap(tracee);
		return;
	}
	correct_address(tracee, &info);
	call_take_signal(tracee, signal);
	if (!tracee->call.is_open)
		tracee_log_interrupt(tracee);
	tracee->last_signal = signal;
	tracee->watched_call = tracee->branch_site = 0;
	run_through_signals(tracee, signal);
}

static void take_syscall_stop(struct tracee *tracee)
{
	if (!tracee->call.has_entered) {
		tracee->watched_call = 0;
		call_take_entry(tracee);
		/*
		 * This stop has consumed the PTRACE_INTERRUPT that was meant to detach the thread.
		 */
		if (tracee->mm && tracee->mm->is_leaving)
			tracee_ptrace(tracee, PTRACE_INTERRUPT, 0);
		run_natively(tracee, 0);
		return;
	}
	call_take_result(tracee);
	tracee_store(tracee);
	if (tracee->mm)
		syscall_take_effects(tracee);
	if (call_will_restart(tracee))
		run_through_signals(tracee, 0);
	else
		resume(tracee);
}

static void take_clone(struct tracee *parent)
{
	struct tracer *tracer = parent->tracer;
	u64 flags = syscall_clone_flags(parent);
	struct mm *mm = parent->mm;
	unsigned long tid = 0;
	struct tracee *child;

	if (tracee_ptrace(parent, PTRACE_GETEVENTMSG, (long)&tid))
		return;
	child = tracee_find(tracer, (pid_t)tid) ?: tracee_create(tracer, (pid_t)tid);
	/* An attach may have found it in /proc first. */
	if (child->mm)
		return;
	child->pid = flags & CLONE_THREAD ? parent->pid : child->tid;
	child->time = parent->time = max(parent->time, mm->epoch) + 1;
	memcpy(child->comm, parent->comm, COMM_SIZE);
	tracee_add_event(child, (struct sideband_event){ .kind = SIDEBAND_FORK,
							 .parent_pid = parent->pid,
							 .parent_tid = parent->tid });
	if (!(flags & CLONE_VM)) {
		mm = mm_create(tracer, child->pid, child->time);
		mm->base = parent->mm->base;
		mm->checks_all_code = parent->mm->checks_all_code;
		mm->has_rseq = parent->mm->has_rseq;
	}
	mm_add_tracee(mm, child);
	if (child->is_parked) {
		child->is_parked = false;
		resume(child);
	}
}

/* Its parent was killed before it could report the clone. */
void tracee_release_orphan(struct tracee *tracee)
{
	writer_warn(tracee->tracer->writer,
		    "a process whose parent was killed while creating it ran untraced");
	detach(tracee);
}

static void end_thread(struct tracee *tracee)
{
	struct mm *mm = tracee->mm;
	bool holds_others = mm && mm->is_leaving && mm->tracees.count > 1;

	tracee_close_log(tracee);
	mm_remove_tracee(tracee);
	if (holds_others)
		release_parked(mm);
}

/* Any thread may exec. It takes the place of the process's first, and all others are gone. */
static struct tracee *take_exec(struct tracer *tracer, pid_t pid)
{
	unsigned long former = pid;
	struct tracee *tracee;
	u64 time = 0;

	ptrace(PTRACE_GETEVENTMSG, pid, 0, &former);
	for (int i = 0; i < 2; i++) {
		tracee = tracee_find(tracer, i ? pid : (pid_t)former);
		if (!tracee)
			continue;
		if (tracee->running_since)
			tracee->time += __rdtsc() - tracee->running_since;
		tracee->call.result = 0;
		call_close(tracee);
		if (tracee->mm)
			time = max(time, tracee->mm->epoch);
		end_thread(tracee);
		time = max(time, tracee->time);
		tracee_free(tracee);
	}
	tracee = tracee_create(tracer, pid);
	tracee->pid = pid;
	tracee->time = (time ?: __rdtsc()) + EPOCH_GAP;
	tracee->call.has_entered = true;
	tracee_read_name(tracee);
	tracee_add_event(tracee, (struct sideband_event){ .kind = SIDEBAND_EXEC });
	mm_add_tracee(mm_create(tracer, pid, tracee->time), tracee);
	return tracee;
}

static void take_exit(struct tracee *tracee)
{
	struct bell *bell = tracee->tracer->bell;
	unsigned long status = 0;

	tracee_ptrace(tracee, PTRACE_GETEVENTMSG, (long)&status);
	if (tracee->mm) {
		if (tracee->mm->tracees.count == 1 && !tracee->mm->is_leaving)
			mm_verify_pages(tracee->mm);
		/* A system call that ends the thread leaves ENOSYS in place of a result. */
		if (tracee->call.result == -ENOSYS)
			tracee->call.result = NO_RESULT;
		end_trace(tracee);
		bell->latest = max((u64)bell->latest, tracee->time);
		if (WIFSIGNALED(status) && (int)WTERMSIG(status) == tracee->last_signal)
			tracee_add_event(tracee,
					 (struct sideband_event){ .kind = SIDEBAND_STATUS,
								  .signal = WTERMSIG(status) });
	}
	end_thread(tracee);
	tracee_ptrace(tracee, PTRACE_CONT, 0);
}

static void take_death(struct tracee *tracee, int status)
{
	struct writer *writer = tracee->tracer->writer;
	int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;

	end_thread(tracee);
	if (tracee->time) {
		tracee->time += EPOCH_GAP;
		tracee_add_event(tracee, (struct sideband_event){ .kind = SIDEBAND_EXIT });
	}
	if (tracee->time && tracee->tid == tracee->pid) {
		writer_add_event(writer, &(struct sideband_event){ .kind = SIDEBAND_STATUS,
								   .time = tracee->time,
								   .pid = tracee->pid,
								   .signal = signal });
		if (signal < 32 && CRASH_SIGNALS & BIT(signal))
			writer_add_crash(writer);
	}
	tracee_free(tracee);
}

static void take_event_stop(struct tracee *tracee, int signal)
{
	tracee->is_group_stopped = signal != SIGTRAP;
	/* An attach finds threads in calls that it did not see them enter. */
	if (!tracee->slot && tracee->mm) {
		call_take_result(tracee);
		tracee_store(tracee);
	}
	if (tracee->pid)
		resume(tracee);
	else
		tracee->is_parked = true;
}

void tracer_take_status(struct tracer *tracer, pid_t tid, int status)
{
	struct tracee *tracee = tracee_find(tracer, tid);
	int event = status >> 16, signal = WSTOPSIG(status);
	bool was_stepping;

	if (!WIFSTOPPED(status)) {
		if (tracee)
			take_death(tracee, status);
		return;
	}
	if (event == PTRACE_EVENT_EXEC)
		tracee = take_exec(tracer, tid);
	/* A new thread may stop before its parent does. */
	tracee = tracee ?: tracee_create(tracer, tid);
	if (tracee_fetch(tracee))
		return;
	was_stepping = tracee->is_stepping;
	tracee->is_stepping = tracee->is_parked = false;

	if (event == PTRACE_EVENT_STOP) {
		take_event_stop(tracee, signal);
	} else if (event == PTRACE_EVENT_EXIT) {
		take_exit(tracee);
	} else if (event) {
		if (event != PTRACE_EVENT_EXEC && tracee->mm)
			take_clone(tracee);
		tracee->call.has_entered = true;
		run_natively(tracee, 0);
	} else if (signal == SYSCALL_STOP) {
		take_syscall_stop(tracee);
	} else {
		take_signal(tracee, signal, was_stepping);
	}
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The system calls that concern the tracer. All others run in the cache without involving it. */
#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "lib/base/file.h"
#include "lib/base/text.h"
#include "record/software/privileges.h"
#include "record/software/runtime.h"
#include "record/software/tracee.h"

#define X32_BIT		  BIT(30)
#define ARCH_SHADOW_STACK 0x5001
#define SECCOMP_QUERIES	  2 /* the operations from this one on install nothing */

#define ADDRESS_LIMIT BIT(56)

#define INSTALLS_SECCOMP "installs a seccomp filter"
#define USES_GS		 "uses the GS segment"

static const u8 policies[NR_POLICIES] = {
	[SYS_clone] = POLICY_ASK,
	[SYS_clone3] = POLICY_ASK,
	[SYS_fork] = POLICY_ASK,
	[SYS_vfork] = POLICY_ASK,
	[SYS_execve] = POLICY_ASK,
	[SYS_execveat] = POLICY_ASK,
	[SYS_mmap] = POLICY_ASK_IF_MMAP,
	[SYS_mprotect] = POLICY_ASK,
	[SYS_pkey_mprotect] = POLICY_ASK,
	[SYS_munmap] = POLICY_ASK,
	[SYS_mremap] = POLICY_ASK,
	[SYS_madvise] = POLICY_ASK,
	[SYS_remap_file_pages] = POLICY_ASK,
	[SYS_shmat] = POLICY_ASK,
	[SYS_shmdt] = POLICY_ASK,
	[SYS_mlockall] = POLICY_ASK,
	[SYS_setrlimit] = POLICY_ASK,
	[SYS_prlimit64] = POLICY_ASK,
	[SYS_prctl] = POLICY_ASK,
	[SYS_arch_prctl] = POLICY_ASK,
	[SYS_seccomp] = POLICY_ASK,
	[SYS_ptrace] = POLICY_ASK,
	[SYS_open] = POLICY_ASK_IF_OPEN,
	[SYS_openat] = POLICY_ASK_IF_OPENAT,
	[SYS_openat2] = POLICY_ASK,
	[SYS_rt_sigreturn] = POLICY_SIGRETURN,
	/*
	 * The kernel would see only addresses in the cache, and so never abort a critical section.
	 */
	[SYS_rseq] = POLICY_REFUSED,

	[SYS_futex] = POLICY_WAITS,
	[SYS_wait4] = POLICY_WAITS,
	[SYS_waitid] = POLICY_WAITS,
	[SYS_read] = POLICY_WAITS,
	[SYS_readv] = POLICY_WAITS,
	[SYS_recvfrom] = POLICY_WAITS,
	[SYS_recvmsg] = POLICY_WAITS,
	[SYS_recvmmsg] = POLICY_WAITS,
	[SYS_accept] = POLICY_WAITS,
	[SYS_accept4] = POLICY_WAITS,
	[SYS_flock] = POLICY_WAITS,
	[SYS_semop] = POLICY_WAITS,
	[SYS_msgrcv] = POLICY_WAITS,
	[SYS_mq_timedreceive] = POLICY_WAITS,
	[SYS_pause] = POLICY_WAITS,
	[SYS_rt_sigsuspend] = POLICY_WAITS,
	[SYS_poll] = POLICY_POLLS,
	[SYS_ppoll] = POLICY_POLLS,
	[SYS_select] = POLICY_POLLS,
	[SYS_pselect6] = POLICY_POLLS,
	[SYS_epoll_wait] = POLICY_POLLS,
	[SYS_epoll_pwait] = POLICY_POLLS,
	[SYS_epoll_pwait2] = POLICY_POLLS,
};

void syscall_write_policies(const struct mm *mm)
{
	u8 *table = mm->cache.code + runtime_offset(runtime_policies);

	memcpy(table, policies, sizeof(policies));
	/* A C library that has registered one thread insists on registering the others. */
	if (mm->has_rseq)
		table[SYS_rseq] = 0;
}

bool syscall_may_wait(u32 number, s64 result)
{
	return number < NR_POLICIES && result != -ETIMEDOUT &&
	       policies[number] & (result ? POLICY_WAITS | POLICY_POLLS : POLICY_WAITS);
}

bool syscall_changes_mappings(u32 number)
{
	switch (number) {
	case SYS_mmap:
	case SYS_mprotect:
	case SYS_pkey_mprotect:
	case SYS_munmap:
	case SYS_mremap:
	case SYS_madvise:
	case SYS_remap_file_pages:
	case SYS_shmat:
	case SYS_shmdt:
		return true;
	default:
		return false;
	}
}

static enum call_verdict leave(struct tracee *tracee, const char *reason)
{
	mm_leave(tracee->mm, reason);
	return CALL_UNTRACED;
}

/* A child of vfork() is detached alone, and its parent stays traced. */
static enum call_verdict leave_process(struct tracee *tracee, const char *reason)
{
	if (tracee->pid == tracee->mm->pid)
		return leave(tracee, reason);
	writer_warn(tracee->tracer->writer, "a child of %s %s, so it ran untraced", tracee->comm,
		    reason);
	tracee->leaves_alone = true;
	return CALL_UNTRACED;
}

static u64 end_of(u64 start, u64 size)
{
	return start + min(size, U64_MAX - start);
}

static enum call_verdict judge_range(struct tracee *tracee, u64 start, u64 size, bool makes_code)
{
	struct mm *mm = tracee->mm;
	u64 end = end_of(start, size);

	/* A call for more addresses than there are fails before it reaches the cache. */
	if (start < mm->base + SEGMENT_SIZE && end > mm->base &&
	    (start >= mm->base || end <= ADDRESS_LIMIT))
		return leave(tracee, "uses the addresses that its translated code has");
	return makes_code || mm_has_code_in(mm, start, end) ? CALL_WATCHED : CALL_ALLOWED;
}

static enum call_verdict judge_mapping(struct tracee *tracee, u32 number, const u64 *args)
{
	enum call_verdict verdict;

	switch (number) {
	case SYS_mmap:
		if (!(args[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)))
			return CALL_WATCHED;
		return judge_range(tracee, args[0], args[1], args[2] & PROT_EXEC);
	case SYS_mprotect:
	case SYS_pkey_mprotect:
		return judge_range(tracee, args[0], args[1], args[2] & PROT_EXEC);
	case SYS_mremap:
		verdict = judge_range(tracee, args[0], max(args[1], 1ULL), false);
		if (args[3] & MREMAP_FIXED)
			verdict = max(verdict, judge_range(tracee, args[4], args[2], false));
		return verdict;
	case SYS_shmat:
		return judge_range(tracee, args[1], 1, args[2] & (SHM_EXEC | SHM_REMAP));
	case SYS_shmdt:
		return judge_range(tracee, args[0], 1, false);
	default:
		return judge_range(tracee, args[0], args[1], false);
	}
}

/* A long text is cut short. */
static void read_text(const struct mm *mm, u64 address, char text[PATH_MAX])
{
	size_t size = min(CODE_PAGE_SIZE - page_offset(address), PATH_MAX - 1ULL);

	memset(text, 0, PATH_MAX);
	if (mm_read(mm, address, text, size) && !memchr(text, '\0', size))
		mm_read(mm, address + size, text + size, PATH_MAX - 1 - size);
}

static bool gains_privileges(const struct tracee *tracee, int directory, u64 name)
{
	__autofree char *file = NULL;
	char path[PATH_MAX];

	read_text(tracee->mm, name, path);
	if (*path == '/')
		file = xasprintf("/proc/%d/root%s", tracee->tid, path);
	else if (directory == AT_FDCWD)
		file = xasprintf("/proc/%d/cwd/%s", tracee->tid, path);
	else
		file = xasprintf("/proc/%d/fd/%d%s%s", tracee->tid, directory, *path ? "/" : "",
				 path);
	return program_gains_privileges(file);
}

static enum call_verdict judge_exec(struct tracee *tracee, int directory, u64 name)
{
	if (gains_privileges(tracee, directory, name))
		return leave_process(tracee, "runs a set-user-ID or otherwise privileged program");
	if (tracee->pid == tracee->mm->pid)
		mm_verify_pages(tracee->mm);
	return CALL_WATCHED;
}

/* Through /proc/PID/mem, even read-only code can be written to. */
static enum call_verdict judge_open(struct tracee *tracee, u64 name)
{
	char path[PATH_MAX];
	const char *last;

	read_text(tracee->mm, name, path);
	last = basename(path);
	if (!strcmp(last, "comm"))
		tracee->mm->renames_due = 2;
	if (strcmp(last, "mem") != 0)
		return CALL_ALLOWED;
	for_each_tracee(other, tracee->tracer)
	{
		struct mm *mm = other->mm;

		if (!mm || mm->checks_all_code)
			continue;
		mm->checks_all_code = true;
		mm_invalidate(mm, 0, U64_MAX);
	}
	return CALL_ALLOWED;
}

static enum call_verdict judge_prctl(struct tracee *tracee, const u64 *args)
{
	switch ((int)args[0]) {
	case PR_SET_NAME:
		return CALL_WATCHED;
	case PR_SET_SECCOMP:
		/* Libraries try a filter at address 0, to see whether there are filters. */
		return args[1] == 2 && !args[2] ? CALL_ALLOWED : leave(tracee, INSTALLS_SECCOMP);
	case PR_SET_TSC:
		return args[1] == PR_TSC_ENABLE ? CALL_ALLOWED :
						  leave(tracee, "forbids reading the TSC");
	case PR_SET_SYSCALL_USER_DISPATCH:
		return leave(tracee, "catches its own system calls");
	default:
		return CALL_ALLOWED;
	}
}

/* A thread has only one tracer. */
static enum call_verdict judge_ptrace(struct tracee *tracee, const u64 *args)
{
	const struct tracee *target = tracee_find(tracee->tracer, (pid_t)args[1]);

	if (args[0] == PTRACE_TRACEME)
		return leave_process(tracee, "asks to be traced by its parent");
	if ((args[0] != PTRACE_ATTACH && args[0] != PTRACE_SEIZE) || !target || !target->mm ||
	    target->pid == tracee->pid)
		return CALL_ALLOWED;
	mm_leave(target->mm, "gets another tracer");
	return CALL_POSTPONED;
}

static enum call_verdict judge_limit(struct tracee *tracee, pid_t pid, int resource, u64 limit)
{
	struct tracee *target = pid ? tracee_find(tracee->tracer, pid) : tracee;
	u64 soft;

	if (resource != RLIMIT_AS || !limit || !target || !target->mm ||
	    !mm_read(tracee->mm, limit, &soft, sizeof(soft)) || soft == RLIM_INFINITY)
		return CALL_ALLOWED;
	mm_leave(target->mm, "limits its address space");
	return CALL_POSTPONED;
}

static u64 clone_flags(const struct mm *mm, u32 number, u64 first)
{
	u64 flags = 0;

	if (number == SYS_clone3)
		mm_read(mm, first, &flags, sizeof(flags));
	return number == SYS_clone ? first : number == SYS_vfork ? CLONE_VM | CLONE_VFORK : flags;
}

u64 syscall_clone_flags(const struct tracee *tracee)
{
	return clone_flags(tracee->mm, tracee->regs.orig_rax, tracee->regs.rdi);
}

enum call_verdict syscall_judge(struct tracee *tracee, u32 number, const u64 *args)
{
	if (syscall_changes_mappings(number))
		return judge_mapping(tracee, number, args);
	switch (number) {
	case SYS_clone:
	case SYS_clone3:
		if (clone_flags(tracee->mm, number, args[0]) & CLONE_UNTRACED)
			return leave(tracee,
				     "starts a thread that forbids tracing, as LeakSanitizer does");
		return CALL_WATCHED;
	case SYS_fork:
	case SYS_vfork:
	case SYS_rt_sigreturn:
		return CALL_WATCHED;
	case SYS_execve:
		return judge_exec(tracee, AT_FDCWD, args[0]);
	case SYS_execveat:
		return judge_exec(tracee, (int)args[0], args[1]);
	case SYS_open:
		return judge_open(tracee, args[0]);
	case SYS_openat:
	case SYS_openat2:
		return judge_open(tracee, args[1]);
	case SYS_mlockall:
		return args[0] & MCL_CURRENT ? leave(tracee, "locks all its memory") : CALL_ALLOWED;
	case SYS_setrlimit:
		return judge_limit(tracee, 0, (int)args[0], args[1]);
	case SYS_prlimit64:
		return judge_limit(tracee, (pid_t)args[0], (int)args[1], args[2]);
	case SYS_prctl:
		return judge_prctl(tracee, args);
	case SYS_arch_prctl:
		if (args[0] == ARCH_SET_GS || args[0] == ARCH_GET_GS)
			return leave(tracee, USES_GS);
		return args[0] == ARCH_SHADOW_STACK ? leave(tracee, "turns on a shadow stack") :
						      CALL_ALLOWED;
	case SYS_seccomp:
		if ((u32)args[0] >= SECCOMP_QUERIES || (args[0] ? !args[2] : args[1] || args[2]))
			return CALL_ALLOWED;
		return leave(tracee, INSTALLS_SECCOMP);
	case SYS_ptrace:
		return judge_ptrace(tracee, args);
	default:
		return number >> 10 == X32_BIT >> 10 ? leave(tracee, "makes an x32 system call") :
						       CALL_ALLOWED;
	}
}

/* A call that has failed may still have done a part of its work. */
static void take_mapping_effects(struct mm *mm, const struct system_call *call)
{
	const u64 *args = call->args;
	u64 result = call->result;

	mm_forget_mappings(mm);
	if (call->number == SYS_shmdt || (call->number == SYS_shmat && args[2] & SHM_REMAP)) {
		mm_invalidate(mm, 0, U64_MAX);
		return;
	}
	if (call->number == SYS_shmat)
		return;
	if (call->number != SYS_mmap || args[3] & MAP_FIXED)
		mm_invalidate(mm, args[0], end_of(args[0], args[1]));
	if (call->result >= 0 && (call->number == SYS_mmap || call->number == SYS_mremap))
		mm_invalidate(mm, result, end_of(result, args[call->number == SYS_mmap ? 1 : 2]));
}

void syscall_take_effects(struct tracee *tracee)
{
	const struct system_call *call = &tracee->call;

	if (!call->is_open)
		return;
	if (syscall_changes_mappings(call->number))
		take_mapping_effects(tracee->mm, call);
	else if (call->number == SYS_prctl && tracee_read_name(tracee))
		tracee_add_event(tracee, (struct sideband_event){ .kind = SIDEBAND_COMM });
}

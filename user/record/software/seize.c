// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Attaches to the first threads. The kernel attaches the tracer to all that those create. */
#include <dirent.h>
#include <errno.h>
#include <x86intrin.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/software/tracee.h"

#define OPTIONS                                                                                   \
	(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | \
	 PTRACE_O_TRACEEXEC | PTRACE_O_TRACEEXIT)

static struct tracee *seize(struct tracer *tracer, pid_t pid, pid_t tid)
{
	struct tracee *tracee;

	if (ptrace(PTRACE_SEIZE, tid, 0, OPTIONS))
		return NULL;
	tracee = tracee_create(tracer, tid);
	tracee->pid = pid;
	return tracee;
}

int tracer_seize_command(struct tracer *tracer, pid_t pid)
{
	if (!seize(tracer, pid, pid))
		return fail("cannot trace the command with ptrace: %m; try --source=emulator");
	return 0;
}

/* A running process may already have done something that makes the tracer detach from a command. */
static const char *find_obstacle(pid_t pid)
{
	const struct tracee process = { .tid = pid }, own = { .tid = getpid() };

	if (tracee_status(&process, "Tgid:", 0, 10) != (u64)pid)
		return "it is a thread; give the ID of its process";
	if (tracee_status(&process, "TracerPid:", 0, 10))
		return "it has a tracer already";
	if (tracee_status(&process, "Seccomp:", 0, 10) != tracee_status(&own, "Seccomp:", 0, 10) ||
	    tracee_status(&process, "Seccomp_filters:", 0, 10) !=
		    tracee_status(&own, "Seccomp_filters:", 0, 10))
		return "it has a seccomp filter, which might kill it for the tracer's system calls";
	if (tracee_status(&process, "VmLck:", 0, 10))
		return "it has locked memory, and the translated code might get locked too";
	if (tracee_status(&process, "x86_Thread_features:", 0, 0))
		return "it has a shadow stack";
	if (tracee_status(&process, "State:", 0, 0) == 'Z')
		return "its first thread has ended";
	return NULL;
}

/* Returns how many were new. */
static size_t seize_threads(struct tracer *tracer, struct mm *mm, u64 time)
{
	__autofree char *path = xasprintf("/proc/%d/task", mm->pid);
	DIR *threads = opendir(path);
	size_t count = 0;
	u64 tid;

	for (const struct dirent *entry; threads && (entry = readdir(threads));) {
		struct tracee *tracee;

		if (!parse_u64(entry->d_name, 10, &tid))
			continue;
		tracee = tracee_find(tracer, (pid_t)tid) ?: seize(tracer, mm->pid, (pid_t)tid);
		/* It has ended, or its parent will report it. */
		if (!tracee || tracee->mm)
			continue;
		tracee_ptrace(tracee, PTRACE_INTERRUPT, 0);
		tracee->time = time;
		tracee_read_name(tracee);
		tracee_add_event(tracee, (struct sideband_event){ .kind = SIDEBAND_COMM });
		mm_add_tracee(mm, tracee);
		count++;
	}
	if (threads)
		closedir(threads);
	return count;
}

int tracer_seize_process(struct tracer *tracer, pid_t pid)
{
	const char *obstacle = find_obstacle(pid);
	u64 time = __rdtsc();
	struct mm *mm;

	if (obstacle)
		return fail("cannot attach to %d: %s", pid, obstacle);
	if (!seize(tracer, pid, pid))
		return fail("cannot attach to %d: %m; run spt as root", pid);
	mm = mm_create(tracer, pid, time);
	mm->has_rseq = true;
	while (seize_threads(tracer, mm, time))
		;
	return 0;
}

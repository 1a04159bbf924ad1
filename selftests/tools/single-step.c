// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * single-step LIST COMMAND...: the processor's own account of what a command's first thread runs.
 *
 * Writes to LIST the address of each instruction that completes. A string instruction counts once,
 * and one that faults does not count. The command must have a handler for each signal that it gets
 * and survives, and must not block SIGTRAP while it has a handler for that.
 */
#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

static unsigned long next_instruction(pid_t pid)
{
	return ptrace(PTRACE_PEEKUSER, pid, offsetof(struct user_regs_struct, rip), 0);
}

static bool is_step(pid_t pid)
{
	siginfo_t info;

	ptrace(PTRACE_GETSIGINFO, pid, 0, &info);
	return info.si_code > 0 && info.si_code != SI_KERNEL;
}

/* Only a LOOP goes to itself without being a string instruction. */
static bool is_loop(pid_t pid, unsigned long address)
{
	return (ptrace(PTRACE_PEEKTEXT, pid, address, 0) & 0xfc) == 0xe0;
}

int main(int argc, char **argv)
{
	FILE *list = argc > 2 ? fopen(argv[1], "we") : NULL;
	int status, signal = 0;
	unsigned long before;
	pid_t pid;

	if (!list)
		errx(2, "usage: single-step LIST COMMAND...");
	pid = fork();
	if (!pid) {
		ptrace(PTRACE_TRACEME, 0, 0, 0);
		execvp(argv[2], argv + 2);
		err(127, "%s", argv[2]);
	}
	waitpid(pid, &status, 0);
	before = next_instruction(pid);
	while (!ptrace(PTRACE_SINGLESTEP, pid, 0, signal) && waitpid(pid, &status, 0) == pid &&
	       WIFSTOPPED(status)) {
		unsigned long after = next_instruction(pid);
		/* The step that delivers a signal ends at the handler, with nothing run. */
		bool has_run = !signal;

		signal = WSTOPSIG(status) == SIGTRAP && is_step(pid) ? 0 : WSTOPSIG(status);
		if (has_run && !signal && (after != before || is_loop(pid, before)))
			fprintf(list, "%lx\n", before);
		before = after;
	}
	if (WIFEXITED(status))
		fprintf(list, "%lx\n", before);
	fclose(list);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * record-interrupted ARGUMENT...: "spt record", but with signals at chosen instructions of the cache.
 *
 * A program asks for one by queueing itself SIGURG with a number. When the tracer has next let it
 * run, it is stepped through so many instructions, and then gets SIGUSR1. The tracer itself is not
 * changed: this file only takes the place of the C library's ptrace().
 */
#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tools/cli/command.h"

static void step_and_interrupt(pid_t tid, int steps)
{
	siginfo_t stop;

	while (steps--) {
		syscall(SYS_ptrace, PTRACE_SINGLESTEP, tid, 0, 0);
		TEMP_FAILURE_RETRY(waitid(P_PID, tid, &stop, WSTOPPED | __WALL));
	}
	syscall(SYS_tkill, tid, SIGUSR1);
}

long ptrace(enum __ptrace_request request, ...)
{
	static int steps = -1;
	long address, data;
	va_list arguments;
	siginfo_t info;
	pid_t tid;

	va_start(arguments, request);
	tid = va_arg(arguments, pid_t);
	address = va_arg(arguments, long);
	data = va_arg(arguments, long);
	va_end(arguments);

	if (request == PTRACE_SYSCALL && data == SIGURG &&
	    !syscall(SYS_ptrace, PTRACE_GETSIGINFO, tid, 0, &info))
		steps = info.si_value.sival_int;
	if (request == PTRACE_CONT && steps >= 0) {
		step_and_interrupt(tid, steps);
		steps = -1;
	}
	return syscall(SYS_ptrace, request, tid, address, data);
}

int main(int argc, char **argv)
{
	command_begin(&record_command);
	return record_command.run(argc, argv);
}

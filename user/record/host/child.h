/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The command that a source records:
 *
 *	child_create(), prepare to trace child.pid, child_release(),
 *	while (child_wait(&child, milliseconds)) drain the trace,
 *	child_finish()
 *
 * A recording lasts until the command and all its descendants have ended. SIGINT, SIGQUIT,
 * SIGTERM and SIGHUP go to the command; after one of them, descendants are not waited for long.
 */
#ifndef SPT_RECORD_HOST_CHILD_H
#define SPT_RECORD_HOST_CHILD_H

#include <poll.h>
#include <sys/types.h>

#include "lib/capture/writer.h"

struct child {
	pid_t pid;
	bool ended; /* the command itself has */
	int signal; /* that ended it, or 0 */
	/* The recording was stopped while descendants ran on, which deserves a capture_warn(). */
	bool left_descendants;

	/* Private. */
	const char *name;
	pid_t keeper;
	int gate;
	int reports;
	int signals;
	int status;
	bool interrupted;
	bool announced_descendants;
	u64 ended_at_ms;
};

#define CHILD_LEFT_DESCENDANTS \
	"the recording was stopped before all of the command's children ended"

/* Searches PATH as execvp() does, in silence. Returns 0 and a @path to free, or an errno value. */
int child_search_path(const char *name, char **path);
/* The same for a command's name or path, but says what is wrong and returns the exit status. */
int child_find_program(const char *name, char **path);
/* Says that @name cannot be run because of the errno value @error. Returns the exit status. */
int child_cannot_run(const char *name, int error);

/* Keeps signals from ending spt from here on. Comes before anything that needs cleaning up. */
void child_hold_signals(void);
/* A descriptor that is readable once a signal has asked spt to stop; for use without a child. */
int child_stop_signals(void);

/* Forks the process that will call execve(), and holds it just short of that. Returns 0 or -1. */
int child_create(struct child *child, const char *path, char *const *argv, char *const *envp);
/* Lets spt's other children trace it with ptrace, where Yama allows that only to ancestors. */
void child_allow_tracing(struct child *child);
/* Lets it exec. Returns 0, or the exit status for spt if the command never began. */
int child_release(struct child *child);
/* Waits for at most @milliseconds. Returns false when the recording is over. */
bool child_wait(struct child *child, int milliseconds);
/* The same, but also returns as soon as one of the two @others is ready; -1 is no descriptor. */
bool child_wait_for(struct child *child, int milliseconds, const struct pollfd others[2]);
/* Records how the command has ended, if it has. */
void child_record_status(const struct child *child, struct capture_writer *capture);
/*
 * Follows every successful child_create(); a child that was never released exits. Returns the
 * command's exit status, or 128 plus the signal that ended it.
 */
int child_finish(struct child *child);

#endif

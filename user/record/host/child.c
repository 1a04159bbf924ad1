// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Between spt and the command stands a keeper process, which adopts the command's orphans and
 * ends after the last of them. spt could not tell them from children that it has inherited, such
 * as the shell's in "2> >(tee log)". The keeper reports the command's pid, then its wait status.
 */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "record/host/child.h"
#include "record/host/clock.h"

#define DEFAULT_PATH "/bin:/usr/bin"
#define SIGNAL_EXIT  128
/* How long descendants may outlive the command unremarked, or to die of the same Ctrl-C. */
#define GRACE_MS 1000

static sigset_t stop_signals, original_mask;

static int check_program(const char *path)
{
	struct stat status;

	if (stat(path, &status) || faccessat(AT_FDCWD, path, X_OK, AT_EACCESS))
		return errno;
	return S_ISDIR(status.st_mode) ? EISDIR : S_ISREG(status.st_mode) ? 0 : EACCES;
}

int child_search_path(const char *name, char **path)
{
	__autofree char *folders = xstrdup(getenv("PATH") ?: DEFAULT_PATH);
	int result = ENOENT;

	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		char *candidate = xasprintf("%s/%s", *folder ? folder : ".", name);
		int error = check_program(candidate);

		if (!error) {
			*path = candidate;
			return 0;
		}
		if (error == EACCES && !access(candidate, F_OK))
			result = error;
		free(candidate);
	}
	return result;
}

int child_find_program(const char *name, char **path)
{
	bool is_path = strchr(name, '/');
	int error = is_path ? check_program(name) : child_search_path(name, path);

	if (error == ENOENT) {
		notice("error: cannot run '%s': %s", name,
		       is_path ? "no such file" : "not found on PATH; install it or give its path");
		return EXIT_ENOENT;
	}
	if (error)
		return child_cannot_run(name, error);
	if (is_path)
		*path = xstrdup(name);
	return 0;
}

int child_cannot_run(const char *name, int error)
{
	if (error == ENOENT) {
		notice("error: cannot run '%s': its interpreter or dynamic loader is missing",
		       name);
		return EXIT_ENOENT;
	}
	notice("error: cannot run '%s': %s%s", name, strerror(error),
	       error == EACCES ? "; is it an executable file?" : "");
	return EXIT_CANNOT_INVOKE;
}

void child_hold_signals(void)
{
	static const int candidates[] = { SIGINT, SIGQUIT, SIGTERM, SIGHUP };
	sigset_t held;

	for (size_t i = 0; i < ARRAY_SIZE(candidates); i++) {
		struct sigaction action;

		if (!sigaction(candidates[i], NULL, &action) && action.sa_handler != SIG_IGN)
			sigaddset(&stop_signals, candidates[i]);
	}
	held = stop_signals;
	/* These two become errors of write(). */
	sigaddset(&held, SIGPIPE);
	sigaddset(&held, SIGXFSZ);
	sigprocmask(SIG_BLOCK, &held, &original_mask);
}

int child_stop_signals(void)
{
	return signalfd(-1, &stop_signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

static bool send_number(int socket, int number)
{
	return send(socket, &number, sizeof(number), MSG_NOSIGNAL) == sizeof(number);
}

static bool receive_number(int socket, int *number)
{
	return TEMP_FAILURE_RETRY(recv(socket, number, sizeof(*number), 0)) == sizeof(*number);
}

static _Noreturn void run_command(int gate, const char *path, char *const *argv, char *const *envp)
{
	int tracer = -1;

	/* The gate opens with 0. Any other number is a process that may trace this one. */
	while (receive_number(gate, &tracer) && tracer) {
		prctl(PR_SET_PTRACER, tracer);
		send_number(gate, 0);
	}
	if (!tracer) {
		sigprocmask(SIG_SETMASK, &original_mask, NULL);
		/* Unlike execve(), it gives a script without "#!" to the shell. */
		execvpe(path, argv, envp);
		send_number(gate, errno);
	}
	_exit(EXIT_CANCELED);
}

static _Noreturn void keep(int reports, pid_t command)
{
	int status;

	/* It must hold open neither the command's pipes nor the recorder's device and locks. */
	dup2(reports, STDIN_FILENO);
	closefrom(STDIN_FILENO + 1);
	send_number(STDIN_FILENO, command);
	for (pid_t pid; (pid = wait(&status)) > 0;) {
		if (pid == command)
			send_number(STDIN_FILENO, status);
	}
	_exit(EXIT_SUCCESS);
}

static _Noreturn void run_keeper(int reports, int gate, const char *path, char *const *argv,
				 char *const *envp)
{
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	pid_t command;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	command = fork();
	if (command)
		keep(reports, command < 0 ? -errno : command);
	signal(SIGCHLD, on_child);
	run_command(gate, path, argv, envp);
}

static int start_keeper(struct child *child, const char *path, char *const *argv, char *const *envp)
{
	int gate[2], reports[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, gate))
		return -1;
	child->gate = gate[0];
	if (!socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, reports)) {
		child->reports = reports[0];
		child->keeper = fork();
		if (!child->keeper) {
			close(gate[0]);
			run_keeper(reports[1], gate[1], path, argv, envp);
		}
		close(reports[1]);
	}
	close(gate[1]);
	return child->keeper > 0 ? 0 : -1;
}

int child_create(struct child *child, const char *path, char *const *argv, char *const *envp)
{
	*child = (struct child){
		.name = path,
		.gate = -1,
		.reports = -1,
		.signals = child_stop_signals(),
		.status = EXIT_CANCELED,
	};
	if (child->signals >= 0 && !start_keeper(child, path, argv, envp) &&
	    receive_number(child->reports, &child->pid)) {
		if (child->pid > 0)
			return 0;
		errno = -child->pid;
	}
	notice("error: cannot start a process for '%s': %m", path);
	child_finish(child);
	return -1;
}

static bool next_signal(struct child *child, struct signalfd_siginfo *signal)
{
	return read(child->signals, signal, sizeof(*signal)) == sizeof(*signal);
}

void child_allow_tracing(struct child *child)
{
	int answer;

	if (send_number(child->gate, getpid()))
		receive_number(child->gate, &answer);
}

int child_release(struct child *child)
{
	struct signalfd_siginfo signal;
	int error;

	if (next_signal(child, &signal))
		return SIGNAL_EXIT + (int)signal.ssi_signo;
	/* A successful exec closes the gate without a word. */
	if (send_number(child->gate, 0) && receive_number(child->gate, &error))
		return child_cannot_run(child->name, error);
	return 0;
}

static void forward_signals(struct child *child)
{
	struct signalfd_siginfo signal;

	while (next_signal(child, &signal)) {
		/* The terminal sends its keys to the whole process group. */
		bool has_it = signal.ssi_code == SI_KERNEL && signal.ssi_signo != SIGHUP &&
			      getpgid(child->pid) == getpgrp();

		child->interrupted = true;
		if (!child->ended && !has_it)
			kill(child->pid, (int)signal.ssi_signo);
	}
}

/* Returns false once the keeper has ended. */
static bool read_report(struct child *child)
{
	int status;

	if (!receive_number(child->reports, &status))
		return false;
	child->status = WIFSIGNALED(status) ? SIGNAL_EXIT + WTERMSIG(status) : WEXITSTATUS(status);
	child->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
	/* What a shell would have said. */
	if (WIFSIGNALED(status) && WTERMSIG(status) != SIGINT && WTERMSIG(status) != SIGPIPE)
		notice("the command was ended by a signal: %s", strsignal(WTERMSIG(status)));
	child->ended = true;
	child->ended_at_ms = monotonic_ms();
	return true;
}

bool child_wait(struct child *child, int milliseconds)
{
	return child_wait_for(child, milliseconds, (struct pollfd[]){ { .fd = -1 }, { .fd = -1 } });
}

bool child_wait_for(struct child *child, int milliseconds, const struct pollfd others[2])
{
	struct pollfd files[] = {
		{ child->reports, POLLIN, 0 },
		{ child->signals, POLLIN, 0 },
		others[0],
		others[1],
	};

	poll(files, ARRAY_SIZE(files), milliseconds);
	if (files[0].revents && !read_report(child))
		return false;
	if (files[1].revents)
		forward_signals(child);
	if (files[0].revents || !child->ended || monotonic_ms() - child->ended_at_ms < GRACE_MS)
		return true;

	if (!child->interrupted && !child->announced_descendants)
		notice("the command has ended but its children run on; Ctrl-C ends the recording");
	child->announced_descendants = true;
	child->left_descendants = child->interrupted;
	return !child->interrupted;
}

void child_record_status(const struct child *child, struct capture_writer *capture)
{
	if (child->ended)
		capture_add_event(capture, &(struct sideband_event){ .kind = SIDEBAND_STATUS,
								     .pid = child->pid,
								     .signal = child->signal });
}

int child_finish(struct child *child)
{
	close_indirect(&child->gate);
	close_indirect(&child->reports);
	close_indirect(&child->signals);
	if (child->keeper > 0) {
		kill(child->keeper, SIGKILL);
		waitpid(child->keeper, NULL, 0);
	}
	return child->status;
}

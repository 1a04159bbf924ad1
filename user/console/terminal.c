// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <paths.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "console/terminal.h"
#include "lib/base/alloc.h"
#include "lib/base/text.h"

/*
 * The trap keeps the shell alive through a Ctrl-C that is meant for the pager. less is told to show
 * colour, to offer no root shell under sudo, and by default to exit if the output fits on one
 * screen. If the pager is not found, cat shows the output.
 */
static char pager_script[] = "trap : INT QUIT; export LESS=\"-R ${LESS--FX}\";"
			     "[ -z \"$SUDO_UID\" ] || export LESSSECURE=1;"
			     "eval \"${PAGER:-$(command -v less || echo cat)}\";"
			     "[ $? != 127 ] || exec cat";

static bool has_colour, wants_pager;
static pid_t pager;

static bool is_able_terminal(void)
{
	return isatty(STDOUT_FILENO) && strcmp(getenv("TERM") ?: "dumb", "dumb") != 0;
}

void terminal_use_colour(void)
{
	has_colour = is_able_terminal() && !*(getenv("NO_COLOR") ?: "");
}

void terminal_use_pager(void)
{
	wants_pager = is_able_terminal() && *(getenv("PAGER") ?: "less");
}

/* The shell's prompt must not come back while the pager has the terminal. */
static void wait_for_pager(void)
{
	close(STDOUT_FILENO);
	close(STDERR_FILENO);
	waitpid(pager, NULL, 0);
}

static void end_after_pager(int number)
{
	wait_for_pager();
	signal(number, SIG_DFL);
	raise(number);
}

static void start_pager(void)
{
	char *argv[] = { "sh", "-c", pager_script, NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return;
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	if (!posix_spawn(&pager, _PATH_BSHELL, &actions, NULL, argv, environ)) {
		/* Keep messages in order with the results, as they would be without a pager. */
		setlinebuf(stdout);
		dup2(ends[1], STDOUT_FILENO);
		if (isatty(STDERR_FILENO))
			dup2(ends[1], STDERR_FILENO);
		atexit(wait_for_pager);
		signal(SIGINT, end_after_pager);
		signal(SIGQUIT, end_after_pager);
	}
	posix_spawn_file_actions_destroy(&actions);
	close(ends[0]);
	close(ends[1]);
}

void terminal_begin_results(void)
{
	static bool begun;

	if (begun)
		return;
	begun = true;
	if (isatty(STDOUT_FILENO))
		progress_end();
	if (wants_pager)
		start_pager();
}

void print_text(const char *format, const char *text)
{
	__autofree char *copy = xstrdup(text);

	printf(format, make_printable(copy));
}

const char *colour(enum colour which)
{
	static const char *const sequences[] = {
		[COLOUR_NONE] = "\033[m",  [COLOUR_BOLD] = "\033[1m",	[COLOUR_DIM] = "\033[2m",
		[COLOUR_RED] = "\033[31m", [COLOUR_GREEN] = "\033[32m", [COLOUR_CYAN] = "\033[36m",
	};

	return has_colour ? sequences[which] : "";
}

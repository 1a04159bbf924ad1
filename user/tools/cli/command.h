/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_TOOLS_CLI_COMMAND_H
#define SPT_TOOLS_CLI_COMMAND_H

#include "lib/base/message.h"

#define SPT_VERSION "0.1"

struct command {
	const char *name;
	const char *summary;
	const char *help; /* usage, options and examples */
	/* Gets its own name as argv[0]; returns the exit status. */
	int (*run)(int argc, char **argv);
};

/* Means "go on", from a function that otherwise returns an exit status. */
#define ARGUMENTS_OK (-1)

/* These return the exit status. */
int show_help(const struct command *command);
int usage_error(const struct command *command, const char *format, ...) __printf(2, 3);
#define command_error(...) (notice("error: " __VA_ARGS__), EXIT_FAILURE)

/* Sets @index to that of optarg in @words, which end with NULL. */
int take_word(const struct command *command, const char *option, const char *const *words,
	      unsigned int *index);
/* For a command that has only --help. */
int take_no_arguments(const struct command *command, int argc, char **argv);

/*
 * For the default case of a getopt_long() loop whose short options start with ":h" (after any
 * '+') and whose --help gives 'h': shows the help or names the bad option.
 */
int other_option(const struct command *command, int option, char **argv);

extern const struct command annotate_command, decode_command, diff_command, dump_command,
	explain_command, export_command, gdb_command, info_command, packets_command, record_command,
	report_command, sample_command, selftest_command, start_command, stat_command,
	status_command, stop_command, watch_command;

#endif

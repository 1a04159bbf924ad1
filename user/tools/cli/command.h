/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_TOOLS_CLI_COMMAND_H
#define SPT_TOOLS_CLI_COMMAND_H

#include "lib/base/util.h"

#define SPT_VERSION "0.1"

struct command {
	const char *name;
	const char *summary;
	const char *help; /* usage, options and examples */
	/* Gets its own name as argv[0]; returns the exit status. */
	int (*run)(int argc, char **argv);
};

/* Both return the exit status. */
int show_help(const struct command *command);
int usage_error(const struct command *command, const char *format, ...) __printf(2, 3);
/* The index of optarg in @words, which end with NULL; or -1 after a usage error. */
int choose_word(const struct command *command, const char *option, const char *const *words);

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

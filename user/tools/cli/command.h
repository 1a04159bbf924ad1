/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_TOOLS_CLI_COMMAND_H
#define SPT_TOOLS_CLI_COMMAND_H

#include <getopt.h>

#include "lib/base/message.h"
#include "lib/base/text.h"

#define SPT_VERSION "0.1"

#define __stringify(macro) __STRING(macro)

struct command {
	const char *name;
	const char *summary;
	const char *help; /* usage, options and examples */
	/* Gets its own name as argv[0]; returns the exit status. */
	int (*run)(int argc, char **argv);
	bool runs_program; /* so its options end at the first operand */
	/* If set, getopt itself names a wrong option, and then this ends the program. */
	void (*misused)(void);
};

/* A row of a table of options. The table ends with a row that has no name. */
struct command_option {
	const char *name; /* with its two dashes */
	char letter;	  /* or 0 */
	bool takes_no_value;
	bool may_lack_value;
	bool may_be_zero; /* of a number */
	bool is_given;	  /* set by next_option() */
	bool by_letter;	  /* likewise */
	unsigned int tag; /* for whoever wrote the table */

	/* Where the value goes. A row sets one of these, or else @parse. */
	bool *flag;	      /* for an option that takes none */
	const char **text;    /* if the row has a @rule, it must not be empty */
	void *texts;	      /* a VEC(const char *), to which each use adds */
	u64 *number;	      /* from 1 to @most, unless @parse_number reads it */
	unsigned int *choice; /* its index in @words, which end with NULL */
	u64 most;	      /* 0 for no limit */
	bool (*parse_number)(const char *text, u64 *number);
	const char *const *words;

	/* If this fails and the row has no @rule, it must have said why. */
	bool (*parse)(const struct command_option *option, const char *text);
	void *state;

	const char *rule;	     /* the start of the message for a bad value */
	struct command_option *more; /* in the last row: a table that continues this one */
};

/* Makes @command the running one, for the functions below. */
void command_begin(const struct command *command);
/* These two end the program. */
_Noreturn void show_help(const struct command *command);
_Noreturn void usage_error(const char *format, ...) __printf(1, 2);
#define command_error(...) (notice("error: " __VA_ARGS__), EXIT_FAILURE)

/*
 * Takes the running command's next option, and returns its row. After the last it returns NULL, and
 * the operands begin at argv[optind]. Every command has --help. That ends the program, as does a
 * wrong option.
 */
struct command_option *next_option(int argc, char **argv, struct command_option *options);
void parse_options(int argc, char **argv, struct command_option *options);
/* The same for a command that has no operands. @options may be NULL. */
void parse_only_options(int argc, char **argv, struct command_option *options);
/* The index of @text in @words, for the option @name. */
unsigned int find_word(const char *name, const char *const *words, const char *text);

extern const struct command annotate_command, decode_command, diff_command, dump_command,
	explain_command, export_command, gdb_command, info_command, packets_command, record_command,
	report_command, sample_command, selftest_command, start_command, stat_command,
	status_command, stop_command, watch_command;

#endif

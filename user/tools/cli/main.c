// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdio.h>
#include <string.h>

#include "tools/cli/command.h"
#include "tools/simple-pt/commands.h"

/* clang-format off */
static const struct command *const commands[] = {
	&info_command,
	&selftest_command,
	&record_command,
	&start_command,
	&status_command,
	&dump_command,
	&stop_command,
	&sample_command,
	&watch_command,
	&decode_command,
	&report_command,
	&annotate_command,
	&explain_command,
	&diff_command,
	&gdb_command,
	&export_command,
	&stat_command,
	&packets_command,
	NULL,
};
/* clang-format on */

/* The other names that the program answers to. The build makes a link for each. */
static const struct alias {
	const char *name;
	int (*run)(int argc, char **argv);
} aliases[] = {
	{ "fastdecode", run_fastdecode }, { "ptfeature", run_ptfeature },
	{ "sptarchive", run_sptarchive }, { "sptcmd", run_sptcmd },
	{ "sptdecode", run_sptdecode },	  { "sptdump", run_sptdump },
};

static void list_commands(FILE *out)
{
	fputs("Usage: spt COMMAND [OPTION]...\n"
	      "Record every branch that a program takes, and show what ran and when.\n\n"
	      "Commands:\n",
	      out);
	for (const struct command *const *command = commands; *command; command++)
		fprintf(out, "  %-9s %s\n", (*command)->name, (*command)->summary);
	fputs("\nExamples:\n"
	      "  spt record -- ls -l    trace a program into spt.data\n"
	      "  spt decode             show its calls\n"
	      "  spt decode --help      a command's options and examples\n",
	      out);
}

static const struct command *find_command(const char *name)
{
	for (const struct command *const *command = commands; *command; command++)
		if (!strcmp((*command)->name, name))
			return *command;
	notice("error: '%s' is not a command; see 'spt --help'", name);
	return NULL;
}

static int run(int argc, char **argv)
{
	const struct command *command;
	bool help;

	for (size_t i = 0; argc && i < ARRAY_SIZE(aliases); i++)
		if (!strcmp(basename(argv[0]), aliases[i].name))
			return aliases[i].run(argc, argv);
	if (argc < 2) {
		list_commands(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "--version")) {
		puts("spt " SPT_VERSION);
		return EXIT_SUCCESS;
	}
	help = !strcmp(argv[1], "help") || !strcmp(argv[1], "--help") || !strcmp(argv[1], "-h");
	if (help && argc == 2) {
		list_commands(stdout);
		return EXIT_SUCCESS;
	}
	command = find_command(argv[1 + help]);
	if (!command)
		return EXIT_USAGE;
	if (help)
		show_help(command);
	command_begin(command);
	return command->run(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
	int status = run(argc, argv);

	if (fflush(stdout) || ferror(stdout))
		die("cannot write to standard output: %m");
	return status;
}

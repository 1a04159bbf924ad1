// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/text.h"
#include "tools/cli/time-range.h"
#include "tools/gdb/server.h"

static int take_option(int option, void *program)
{
	*(const char **)program = optarg;
	return ARGUMENTS_OK;
}

static int debug(struct input *input, const char *program, char *const *arguments)
{
	const struct selection streams = { input->selection.stream, .to = U64_MAX };
	const struct iter_options options = { SPT_BLOCK, &streams, .nr_threads = input->nr_threads,
					      .needs_no_entry_times = true };
	struct server server = { .parse_nanoseconds = parse_nanoseconds };
	struct scope *scope = &server.playback.scope;
	int status = EXIT_FAILURE;

	scope->iter = iter_new(&input->trace, &options);
	if (!index_build(&scope->index, scope->iter)) {
		playback_start(&server.playback, &input->selection);
		status = input_conclude(input, &scope->index.gap_log, scope->index.bytes,
					server.playback.stop.thread);
	}
	/* What is left of a damaged capture is still worth a look. */
	if (server.playback.stop.thread && (!status || !input->strict))
		status = launch_gdb(&server, program, arguments) ?: status;
	server_free(&server);
	index_free(&scope->index);
	iter_free(scope->iter);
	return status;
}

static int run_gdb(int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "gdb", required_argument, NULL, COMMAND_OPTION },
		{ "pid", required_argument, NULL, FILTER_PID },
		{ "comm", required_argument, NULL, FILTER_COMM },
		INPUT_OPTIONS,
		{},
	};
	__cleanup(input_free) struct input input;
	const char *program = NULL;
	int own = 1, status;
	u64 fd;

	input_init(&input, &gdb_command);
	/* See tools/gdb/launch.c. */
	if (argc == 3 && !strcmp(argv[1], "--relay") && parse_u64(argv[2], 10, &fd)) {
		relay((int)fd);
		return EXIT_SUCCESS;
	}
	while (own < argc && strcmp(argv[own], "--") != 0)
		own++;
	status = input_parse(&input, own, argv, long_options, take_option, &program);
	if (status == ARGUMENTS_OK && input.selection.cpus.list.count)
		return usage_error(&gdb_command,
				   "gdb is shown every CPU; for just one, give --stream");
	if (status == ARGUMENTS_OK)
		status = input_open(&input);
	return status == ARGUMENTS_OK ? debug(&input, program, argv + own + (own < argc)) : status;
}

const struct command gdb_command = {
	.name = "gdb",
	.summary = "step through a trace in gdb, forwards and backwards",
	.help = "Usage: spt gdb [OPTION]... [CAPTURE] [-- GDB-ARGUMENT...]\n"
		"Open gdb on a trace, stopped at the crash or at the end. Backtraces, breakpoints\n"
		"and stepping work in both directions. A trace has no variables, so those are\n"
		"<unavailable>. In gdb, 'help replay' lists the commands that go to a time or a call.\n"
		"\n"
		"  -p, --pid PID        begin in this process, and hide others' kernel work\n"
		"  --comm NAME          likewise, by a name or pattern\n"
		"  --gdb PROGRAM        the gdb to run (default: gdb, or gdb-multiarch)\n" INPUT_HELP
		"\n"
		"Examples:\n"
		"  spt gdb\n"
		"  spt gdb crash.data -- -batch -ex reverse-stepi -ex bt\n",
	.run = run_gdb,
};

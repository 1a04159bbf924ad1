// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/cli/input.h"
#include "tools/gdb/server.h"

static int debug(struct input *input, const char *program, char *const *arguments)
{
	const struct selection streams = { input->selection.stream, .to = U64_MAX };
	const struct iter_options options = { SPT_BLOCK, &streams, .nr_threads = input->nr_threads,
					      .needs_no_entry_times = true };
	struct server server = {};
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
	__cleanup(input_free) struct input input;
	const char *program = NULL;
	struct command_option options[] = { { "--gdb", .text = &program }, {} };
	int own = 1;
	u64 fd;

	input_init(&input);
	/* See tools/gdb/launch.c. */
	if (argc == 3 && !strcmp(argv[1], "--relay") && parse_u64(argv[2], 10, &fd)) {
		relay((int)fd);
		return EXIT_SUCCESS;
	}
	while (own < argc && strcmp(argv[own], "--") != 0)
		own++;
	input.filters = FILTERS_OF_PROCESSES;
	input_parse(&input, own, argv, options);
	if (input.selection.cpus.list.count)
		usage_error("gdb is shown every CPU; for just one, give --stream");
	return input_open(&input) ? EXIT_FAILURE :
				    debug(&input, program, argv + own + (own < argc));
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

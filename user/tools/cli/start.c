// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/cli/trace-arguments.h"
#include "record/module/flight.h"
#include "record/module/kept-kernel.h"

static const char help[] =
	"Usage: spt start [OPTION]...\n"
	"Start the flight recorder: trace into buffers that keep the latest, until 'spt stop'.\n"
	"'spt dump' saves them at any time. By default, everything is traced.\n\n" TRACE_HELP
	"  --trigger EVENT       freeze the buffers, until 'spt dump', at EVENT: a FUNCTION,\n"
	"                        tracepoint:NAME, crash, warn, softlockup, hung-task or log:TEXT\n" SLOWER_THAN_HELP
	"  --crash-dir DIR       where to keep the kernel's code, for 'spt decode --log' after\n"
	"                        a crash (default " KEPT_KERNEL_FOLDER ")\n"
	"  -h, --help            show this\n\n" FUNCTION_HELP "Examples:\n"
	"  sudo spt start\n"
	"  sudo spt start --comm nginx --trigger crash\n"
	"  sudo spt start -k -C 0-3 --buffer-size 64M\n";

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "crash-dir", required_argument, NULL, TRACE_COMMAND_OPTION },
		TRACE_OPTIONS,
		{},
	};
	struct trace_arguments arguments = { .command = &start_command, .options.detached = true };
	int option, status = ARGUMENTS_OK;

	while (status == ARGUMENTS_OK &&
	       (option = getopt_long(argc, argv, ":h" TRACE_LETTERS, options, NULL)) != -1) {
		if (option == TRACE_COMMAND_OPTION)
			arguments.options.crash_folder = optarg;
		else
			status = trace_arguments_take(&arguments, option, argv);
	}
	if (status == ARGUMENTS_OK)
		status = trace_arguments_check(&arguments);
	if (status != ARGUMENTS_OK)
		return status;
	if (optind < argc)
		return usage_error(&start_command, "unexpected '%s'; 'spt record' runs a command",
				   argv[optind]);
	for (size_t i = 0; i < arguments.options.nr_triggers; i++)
		if (arguments.options.triggers[i].kind == TRIGGER_SIGNAL)
			return usage_error(&start_command,
					   "no process stays to get a signal; use 'spt dump'");
	return flight_start(&arguments.options) ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command start_command = {
	.name = "start",
	.summary = "start the flight recorder, which keeps the latest trace",
	.help = help,
	.run = run,
};

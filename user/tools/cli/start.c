// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/cli/trace-arguments.h"
#include "record/module/flight.h"
#include "record/module/kept-kernel.h"

static int run(int argc, char **argv)
{
	struct trace_arguments arguments = { .options.detached = true };
	struct command_option own[] = { { "--crash-dir", .text = &arguments.options.crash_folder },
					{} };

	trace_arguments_parse(&arguments, argc, argv, own);
	if (optind < argc)
		usage_error("unexpected '%s'; 'spt record' runs a command", argv[optind]);
	for (size_t i = 0; i < arguments.options.nr_triggers; i++)
		if (arguments.options.triggers[i].kind == TRIGGER_SIGNAL)
			usage_error("no process stays to get a signal; use 'spt dump'");
	return flight_start(&arguments.options) ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command start_command = {
	.name = "start",
	.summary = "start the flight recorder, which keeps the latest trace",
	.help = "Usage: spt start [OPTION]...\n"
		"Start the flight recorder: trace into buffers that keep the latest, until 'spt stop'.\n"
		"'spt dump' saves them at any time. By default, everything is traced.\n\n" TRACE_HELP
		"  --trigger EVENT       freeze the buffers, until 'spt dump', at EVENT: a FUNCTION,\n"
		"                        tracepoint:NAME, crash, warn, softlockup, hung-task or log:TEXT\n" SLOWER_THAN_HELP
		"  --crash-dir DIR       where to keep the kernel's code, for 'spt decode --log' after\n"
		"                        a crash (default " KEPT_KERNEL_FOLDER ")\n"
		"  -h, --help            show this\n\n" FUNCTION_HELP "Examples:\n"
		"  sudo spt start\n"
		"  sudo spt start --comm nginx --trigger crash\n"
		"  sudo spt start -k -C 0-3 --buffer-size 64M\n",
	.run = run,
};

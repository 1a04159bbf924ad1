// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <getopt.h>

#include "base/message.h"
#include "capture/format.h"
#include "cli/command.h"
#include "record/flight.h"

static const char help[] =
	"Usage: spt dump [-o DIR]\n"
	"Save what the flight recorder's buffers hold. A running trace goes on, and one that a\n"
	"trigger has frozen is re-armed. A trace that was started through the module's knobs\n"
	"does not say which process ran: give its programs to 'spt decode' with --elf.\n\n"
	"  -o, --output DIR   the capture to write (default " CAPTURE_DEFAULT_PATH ")\n"
	"  -h, --help         show this\n\n"
	"Examples:\n"
	"  sudo spt start; ./program; sudo spt dump; spt decode\n"
	"  sudo spt dump -o stall.data\n";

static int run(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	const char *output = CAPTURE_DEFAULT_PATH;

	for (int option; (option = getopt_long(argc, argv, ":ho:", options, NULL)) != -1;) {
		if (option != 'o')
			return other_option(&dump_command, option, argv);
		output = optarg;
	}
	if (!*output)
		return usage_error(&dump_command, "-o needs a name");
	if (optind < argc)
		return usage_error(&dump_command, "unexpected '%s'; name the capture with -o",
				   argv[optind]);
	return flight_dump(output) ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command dump_command = {
	.name = "dump",
	.summary = "save the flight recorder's trace",
	.help = help,
	.run = run,
};

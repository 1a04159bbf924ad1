// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/cli/command.h"
#include "record/module/flight.h"

static int run(int argc, char **argv)
{
	parse_only_options(argc, argv, NULL);
	return flight_stop() ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command stop_command = {
	.name = "stop",
	.summary = "stop the flight recorder",
	.help = "Usage: spt stop\n"
		"Stop the flight recorder. Its trace stays for 'spt dump', until the next start.\n\n"
		"  -h, --help   show this\n\n"
		"Examples:\n"
		"  sudo spt start; ./program; sudo spt stop; sudo spt dump\n",
	.run = run,
};

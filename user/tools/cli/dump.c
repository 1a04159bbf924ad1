// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/capture/format.h"
#include "tools/cli/command.h"
#include "record/crash/vmcore-capture.h"
#include "record/module/flight.h"

static int run(int argc, char **argv)
{
	const char *output = CAPTURE_DEFAULT_PATH, *vmcore = NULL;
	__autovec struct module_paths modules = {};
	bool no_code = false;
	struct command_option options[] = {
		{ "--output", 'o', .text = &output, .rule = "-o needs a name" },
		{ "--no-code", .flag = &no_code },
		{ "--vmcore", .text = &vmcore },
		{ "--elf", .texts = &modules.list },
		{},
	};
	int error;

	parse_options(argc, argv, options);
	if (optind < argc)
		usage_error("unexpected '%s'; name the capture with -o", argv[optind]);
	if (vmcore && no_code)
		usage_error("--no-code does not go with --vmcore");
	if (!vmcore && modules.list.count)
		usage_error("--elf needs --vmcore");
	error = vmcore ? vmcore_dump(vmcore, output, &modules) : flight_dump(output, no_code);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command dump_command = {
	.name = "dump",
	.summary = "save the flight recorder's trace",
	.help = "Usage: spt dump [-o DIR] [--no-code | --vmcore FILE [--elf MODULE]...]\n"
		"Save what the flight recorder's buffers hold. A running trace goes on, and one that a\n"
		"trigger has frozen is re-armed; its dump is also kept as DIR.1, DIR.2 and so on.\n"
		"A trace that was started through the module's knobs does not say which process ran:\n"
		"give its programs to 'spt decode' with --elf.\n\n"
		"  -o, --output DIR   the capture to write (default " CAPTURE_DEFAULT_PATH ")\n"
		"  --no-code          leave programs and the kernel out of it\n"
		"  --vmcore FILE      save the buffers of a kernel that crashed, from its dump\n"
		"  --elf MODULE       the .ko of a module that was loaded or unloaded before that\n"
		"  -h, --help         show this\n\n"
		"Examples:\n"
		"  sudo spt start; ./program; sudo spt dump; spt decode\n"
		"  sudo spt dump -o stall.data\n"
		"  spt dump --vmcore /var/crash/vmcore; spt decode --last 50\n",
	.run = run,
};

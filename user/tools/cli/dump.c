// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <getopt.h>

#include "lib/capture/format.h"
#include "tools/cli/command.h"
#include "record/crash/vmcore-capture.h"
#include "record/module/flight.h"

enum {
	OPTION_VMCORE = 0x100,
	OPTION_ELF
};

static const char help[] =
	"Usage: spt dump [-o DIR] [--no-code | --vmcore FILE [--elf MODULE]...]\n"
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
	"  spt dump --vmcore /var/crash/vmcore; spt decode --last 50\n";

static int dump(int argc, char **argv, struct module_paths *modules)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "no-code", no_argument, NULL, 'n' },
		{ "vmcore", required_argument, NULL, OPTION_VMCORE },
		{ "elf", required_argument, NULL, OPTION_ELF },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	const char *output = CAPTURE_DEFAULT_PATH, *vmcore = NULL;
	bool no_code = false;

	for (int option; (option = getopt_long(argc, argv, ":ho:", options, NULL)) != -1;) {
		if (option == 'o')
			output = optarg;
		else if (option == OPTION_VMCORE)
			vmcore = optarg;
		else if (option == OPTION_ELF)
			*vec_push(&modules->list) = optarg;
		else if (option == 'n')
			no_code = true;
		else
			return other_option(&dump_command, option, argv);
	}
	if (!*output)
		return usage_error(&dump_command, "-o needs a name");
	if (optind < argc)
		return usage_error(&dump_command, "unexpected '%s'; name the capture with -o",
				   argv[optind]);
	if (vmcore && no_code)
		return usage_error(&dump_command, "--no-code does not go with --vmcore");
	if (!vmcore && modules->list.count)
		return usage_error(&dump_command, "--elf needs --vmcore");
	return (vmcore ? vmcore_dump(vmcore, output, modules) : flight_dump(output, no_code)) ?
		       EXIT_FAILURE :
		       EXIT_SUCCESS;
}

static int run(int argc, char **argv)
{
	struct module_paths modules = {};
	int status = dump(argc, argv, &modules);

	vec_free(&modules.list);
	return status;
}

const struct command dump_command = {
	.name = "dump",
	.summary = "save the flight recorder's trace",
	.help = help,
	.run = run,
};

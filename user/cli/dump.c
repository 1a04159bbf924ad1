// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <getopt.h>

#include "base/message.h"
#include "base/text.h"
#include "cli/command.h"
#include "record/module-device.h"

#define START_KNOB "/sys/module/simple_pt/parameters/start"

static int check_dumpable(struct module_device *device)
{
	bool has_trace = false;

	vec_for_each(caps, &device->cpus) {
		struct simple_pt_status status;

		if (module_status(device, caps->cpu, &status))
			continue;
		if (!(status.flags & SIMPLE_PT_STATUS_KNOBS))
			return fail("the trace belongs to another program, such as 'spt record'; "
				    "wait until that has ended");
		if (status.flags & SIMPLE_PT_STATUS_RUNNING)
			return fail("the trace is still running; write 0 to " START_KNOB " first");
		has_trace |= status.written > 0;
	}
	if (!has_trace)
		return fail("nothing has been traced; write 1 and later 0 to " START_KNOB
			    ", or use 'spt record'");
	return 0;
}

static int dump(struct module_device *device, const char *output)
{
	struct capture_writer *capture;
	struct saved_rings saved;

	if (check_dumpable(device))
		return -1;
	capture = module_create_capture(device, output, NULL);
	if (!capture)
		return -1;
	/* The trace is still in the rings, so half a copy is of no use. */
	if (module_save_rings(device, capture, &saved)) {
		capture_discard(capture);
		return -1;
	}
	if (capture_commit(capture))
		return -1;

	notice("saved %llu bytes from %u CPU%s in %s; give 'spt decode' the code with --elf",
	       saved.bytes, saved.streams, plural(saved.streams), output);
	if (saved.wrapped)
		notice("%u ring%s wrapped and kept only the end; the pt_num_buffers knob makes them "
		       "larger",
		       saved.wrapped, plural(saved.wrapped));
	return 0;
}

static int run_dump(int argc, char **argv)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	const char *output = CAPTURE_DEFAULT_PATH;
	__autofree char *blocker = NULL;
	struct module_device device;
	int option, result;

	while ((option = getopt_long(argc, argv, ":ho:", options, NULL)) != -1) {
		if (option != 'o')
			return other_option(&dump_command, option, argv);
		output = optarg;
	}
	if (optind < argc)
		return usage_error(&dump_command, "unexpected '%s'; name the capture with -o",
				   argv[optind]);

	blocker = module_open(&device);
	result = blocker ? fail("%s", blocker) : dump(&device, output);
	module_close(&device);
	return result ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command dump_command = {
	.name = "dump",
	.summary = "save a trace that was made through the module's knobs",
	.help = "Usage: spt dump [-o DIR]\n"
		"Save each CPU's ring, after a trace was started and stopped through the module's\n"
		"knobs. Such a trace covers every process and does not say which one ran, so the\n"
		"capture holds no code: give that to 'spt decode' with --elf.\n\n"
		"Options:\n"
		"  -o, --output DIR   the capture to write (default " CAPTURE_DEFAULT_PATH ")\n\n"
		"Examples:\n"
		"  knobs=/sys/module/simple_pt/parameters\n"
		"  echo 0 >$knobs/kernel\n"
		"  echo 1 >$knobs/start; ./static-program; echo 0 >$knobs/start\n"
		"  spt dump\n"
		"  spt decode --elf static-program\n",
	.run = run_dump,
};

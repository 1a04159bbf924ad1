// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/cli/trace-arguments.h"
#include "record/perf/rings.h"
#include "record/watch/watch.h"

#define DEFAULT_RING_SIZE    (256 * KIB)
#define DEFAULT_MAX_CAPTURES 10

static bool parse_patterns(const struct command_option *option, const char *text)
{
	return !patterns_parse(option->state, text, "-e");
}

static int run(int argc, char **argv)
{
	struct watch_request request = { .ring_size = DEFAULT_RING_SIZE };
	struct command_option options[] = {
		{ "--event", 'e', .parse = parse_patterns, .state = &request.patterns },
		{ "--config", 'f', .text = &request.config, .rule = "--config needs a name" },
		{ "--json", .flag = &request.json },
		{ RING_SIZE_OPTION(&request.ring_size) },
		{ "--snapshot", .text = &request.snapshots, .rule = "--snapshot needs a name" },
		{ BUFFER_SIZE_OPTION(&request.buffer_size) },
		{ MAX_CAPTURES_OPTION(&request.max_captures) },
		{},
	};
	int error;

	parse_options(argc, argv, options);
	if (optind < argc)
		usage_error("unexpected '%s'; name events with -e", argv[optind]);
	if (!request.snapshots && (request.buffer_size || request.max_captures))
		usage_error("--buffer-size and --max-captures need --snapshot");
	request.max_captures = request.max_captures ?: DEFAULT_MAX_CAPTURES;
	error = watch(&request);
	patterns_free(&request.patterns);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

const struct command watch_command = {
	.name = "watch",
	.summary = "report hardware errors as they happen, with the branches before them",
	.help = "Usage: spt watch [OPTION]...\n"
		"Report hardware errors as they happen, one a line, until Ctrl-C or SIGTERM: machine\n"
		"checks, and errors of memory controllers, PCIe and pages. SIGHUP reloads the events.\n\n"
		"  -e, --event EVENTS     watch these tracepoints instead: SYSTEM:NAME, with wildcards\n"
		"  -f, --config FILE      and those that FILE lists, one a line, as rasd.cfg does\n"
		"  --json                 print one JSON object a line\n"
		"  -m, --ring-size SIZE   each CPU's ring of events, in pages or as a size (default 256K)\n"
		"  --snapshot DIR         trace every branch, and save in DIR what led up to each event;\n"
		"                         needs simple-pt.ko\n"
		"  --buffer-size SIZE     each CPU's buffer of trace, such as 512K or 64M\n"
		"  --max-captures N       save no more than N snapshots (default 10)\n"
		"  -h, --help             show this\n\n"
		"Examples:\n"
		"  sudo spt watch\n"
		"  sudo spt watch --json -e mce:mce_record,ras:aer_event\n"
		"  sudo spt watch --snapshot errors; spt decode errors/snapshot.1\n",
	.run = run,
};

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/cli/trace-arguments.h"
#include "record/perf/rings.h"
#include "record/watch/watch.h"

#define DEFAULT_RING_SIZE    (256 * KIB)
#define DEFAULT_MAX_CAPTURES 10

enum {
	OPTION_JSON = TRACE_COMMAND_OPTION,
	OPTION_SNAPSHOT,
	OPTION_MAX_SNAPSHOTS,
};

static const char help[] =
	"Usage: spt watch [OPTION]...\n"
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
	"  sudo spt watch --snapshot errors; spt decode errors/snapshot.1\n";

static int take_path(const char *option, const char **path)
{
	*path = optarg;
	return *optarg ? ARGUMENTS_OK : usage_error(&watch_command, "%s needs a name", option);
}

static int take_option(struct watch_request *request, struct trace_arguments *trace, int option,
		       char **argv)
{
	switch (option) {
	case 'e':
		return patterns_parse(&request->patterns, optarg, "-e") ? EXIT_USAGE : ARGUMENTS_OK;
	case 'f':
		return take_path("--config", &request->config);
	case 'm':
		if (perf_parse_ring_size(optarg, &request->ring_size))
			return ARGUMENTS_OK;
		return usage_error(&watch_command, "-m " PERF_RING_SIZE_RULE ", not '%s'", optarg);
	case OPTION_JSON:
		request->json = true;
		return ARGUMENTS_OK;
	case OPTION_SNAPSHOT:
		return take_path("--snapshot", &request->snapshots);
	case OPTION_MAX_SNAPSHOTS:
		if (parse_u64(optarg, 10, &request->max_captures) && request->max_captures)
			return ARGUMENTS_OK;
		return usage_error(&watch_command, "--max-captures is at least 1, not '%s'",
				   optarg);
	default:
		return trace_arguments_take(trace, option, argv);
	}
}

static int take_arguments(struct watch_request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "event", required_argument, NULL, 'e' },
		{ "config", required_argument, NULL, 'f' },
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "ring-size", required_argument, NULL, 'm' },
		{ "snapshot", required_argument, NULL, OPTION_SNAPSHOT },
		{ "buffer-size", required_argument, NULL, OPTION_BUFFER_SIZE },
		{ "max-captures", required_argument, NULL, OPTION_MAX_SNAPSHOTS },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	struct trace_arguments trace = { .command = &watch_command };
	int option, status = ARGUMENTS_OK;

	while (status == ARGUMENTS_OK &&
	       (option = getopt_long(argc, argv, ":he:f:m:", options, NULL)) != -1)
		status = take_option(request, &trace, option, argv);
	if (status != ARGUMENTS_OK)
		return status;
	request->buffer_size = trace.options.buffer_size;
	if (optind < argc)
		return usage_error(&watch_command, "unexpected '%s'; name events with -e",
				   argv[optind]);
	if (!request->snapshots && (request->buffer_size || request->max_captures))
		return usage_error(&watch_command,
				   "--buffer-size and --max-captures need --snapshot");
	request->max_captures = request->max_captures ?: DEFAULT_MAX_CAPTURES;
	return ARGUMENTS_OK;
}

static int run(int argc, char **argv)
{
	struct watch_request request = { .ring_size = DEFAULT_RING_SIZE };
	int status = take_arguments(&request, argc, argv);

	if (status == ARGUMENTS_OK)
		status = watch(&request) ? EXIT_FAILURE : EXIT_SUCCESS;
	patterns_free(&request.patterns);
	return status;
}

const struct command watch_command = {
	.name = "watch",
	.summary = "report hardware errors as they happen, with the branches before them",
	.help = help,
	.run = run,
};

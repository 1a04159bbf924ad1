// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <limits.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/cli/trace-arguments.h"
#include "record/perf/rings.h"
#include "record/sample/sampler.h"

#define DEFAULT_OUTPUT	    "perf.data"
#define DEFAULT_INTERVAL_MS 1000
/* The amount that any user may lock per CPU. --overwrite splits it between two rings. */
#define DEFAULT_RING_SIZE (512 * KIB)

enum {
	OPTION_OVERWRITE = TRACE_COMMAND_OPTION,
	OPTION_SAMPLE_CPU,
	OPTION_SAMPLE_ID,
};

static const char help[] =
	"Usage: spt sample [OPTION]... [--] [COMMAND [ARGUMENT]...]\n"
	"Sample COMMAND, its threads and its children into a file that 'perf report' and the\n"
	"profile converters read. With -p or -a, sample those instead, until COMMAND or PID\n"
	"ends, or Ctrl-C.\n\n"
	"  -e, --event EVENTS     a list; the default is cycles, or cpu-clock without a PMU\n"
	"  -F, --frequency HZ     samples a second (default 4000)\n"
	"  -c, --count N          one sample for every N events (the default for tracepoints: 1)\n"
	"  -g, --call-chains      with call chains, from frame pointers\n"
	"  -b, --branch-stacks    with the latest branches, from LBR or BRBE\n"
	"  --sample-cpu           with the number of the CPU, as under -a and -C\n"
	"  -p, --pid PID          this process, its threads and its new children\n"
	"  -a, --all              everything\n"
	"  -C, --cpus CPUS        only on these CPUs, such as 0,4-7\n"
	"  -o, --output FILE      the file to write (default " DEFAULT_OUTPUT ")\n"
	"  -m, --ring-size SIZE   each CPU's ring, in pages or as a size (default 512K)\n"
	"  --overwrite            keep only the latest samples, as many as the rings hold\n"
	"  -I, --interval MS      the longest time between writes to the file (default 1000)\n"
	"  -d, --duration COUNT   stop after that many intervals, and end COMMAND\n"
	"  --sample-id            accepted, and always on\n"
	"  -v, --verbose          show each event's settings, and each interval's count\n"
	"  -h, --help             show this\n\n"
	"An event is a name (cycles, instructions, cache-misses, branch-misses, cpu-clock,\n"
	"page-faults, INST_RETIRED.ANY_P, ...), rHEX, PMU/SETTING=VALUE,.../ or a tracepoint,\n"
	"SYSTEM:NAME. After it, :u means user space, :k the kernel, and :p more precision.\n\n"
	"The exit status is COMMAND's, or 125 if sampling failed, 126 if COMMAND cannot be\n"
	"run, and 127 if it was not found.\n\n"
	"Examples:\n"
	"  spt sample -g -- make; perf report\n"
	"  spt sample -b -e cycles:u -p 4242 -d 30 -o server.data\n"
	"  sudo spt sample -a -e sched:sched_switch -- sleep 1\n";

static int take_number(int letter, u64 most, u64 *value)
{
	if (parse_u64(optarg, 10, value) && *value && *value <= most)
		return ARGUMENTS_OK;
	return usage_error(&sample_command, "-%c takes a number from 1 to %llu, not '%s'", letter,
			   most, optarg);
}

static int take_option(struct sample_request *request, struct trace_arguments *target, int option,
		       char **argv)
{
	request->call_chains |= option == 'g';
	request->branch_stacks |= option == 'b';
	request->verbose |= option == 'v';
	request->everyone |= option == 'a';
	request->overwrite |= option == OPTION_OVERWRITE;
	request->with_cpu |= option == OPTION_SAMPLE_CPU;
	switch (option) {
	case 'g':
	case 'b':
	case 'v':
	case OPTION_OVERWRITE:
	case OPTION_SAMPLE_CPU:
	case OPTION_SAMPLE_ID:
		return ARGUMENTS_OK;
	case 'e':
		return named_events_parse(&request->events, optarg) ? EXIT_USAGE : ARGUMENTS_OK;
	case 'F':
		return take_number(option, INT_MAX, &request->frequency);
	case 'c':
		return take_number(option, LLONG_MAX, &request->period);
	case 'I':
		return take_number(option, INT_MAX, &request->interval_ms);
	case 'd':
		return take_number(option, INT_MAX, &request->max_intervals);
	case 'm':
		if (perf_parse_ring_size(optarg, &request->ring_size))
			return ARGUMENTS_OK;
		return usage_error(&sample_command, "-m " PERF_RING_SIZE_RULE ", not '%s'", optarg);
	case 'o':
		request->output = optarg;
		if (*optarg && strcmp(optarg, "-") != 0)
			return ARGUMENTS_OK;
		return usage_error(&sample_command, "-o needs the name of a file");
	default:
		return trace_arguments_take(target, option, argv);
	}
}

static int take_arguments(struct sample_request *request, int argc, char **argv)
{
	static const struct option options[] = {
		{ "event", required_argument, NULL, 'e' },
		{ "frequency", required_argument, NULL, 'F' },
		{ "count", required_argument, NULL, 'c' },
		{ "call-chains", no_argument, NULL, 'g' },
		{ "branch-stacks", no_argument, NULL, 'b' },
		{ "pid", required_argument, NULL, 'p' },
		{ "all", no_argument, NULL, 'a' },
		{ "cpus", required_argument, NULL, 'C' },
		{ "output", required_argument, NULL, 'o' },
		{ "ring-size", required_argument, NULL, 'm' },
		{ "overwrite", no_argument, NULL, OPTION_OVERWRITE },
		{ "interval", required_argument, NULL, 'I' },
		{ "duration", required_argument, NULL, 'd' },
		{ "sample-cpu", no_argument, NULL, OPTION_SAMPLE_CPU },
		{ "sample-id", no_argument, NULL, OPTION_SAMPLE_ID },
		{ "verbose", no_argument, NULL, 'v' },
		{ "help", no_argument, NULL, 'h' },
		{},
	};
	struct trace_arguments target = { .command = &sample_command };
	int option, status = ARGUMENTS_OK;

	while (status == ARGUMENTS_OK &&
	       (option = getopt_long(argc, argv, "+:he:F:c:gbp:aC:o:m:I:d:v", options, NULL)) != -1)
		status = take_option(request, &target, option, argv);
	if (status != ARGUMENTS_OK)
		return status;
	request->argv = optind < argc ? argv + optind : NULL;
	request->pid = target.options.pid;
	request->cpus = target.options.cpus;
	request->everyone |= !request->argv && !request->pid && CPU_COUNT(&request->cpus);
	if (!request->ring_size)
		request->ring_size = DEFAULT_RING_SIZE / (request->overwrite ? 2 : 1);
	if (request->frequency && request->period)
		return usage_error(&sample_command, "-F and -c both set the rate; choose one");
	if (!request->argv && !request->pid && !request->everyone)
		return usage_error(&sample_command, "no command to sample, nor -p or -a");
	return ARGUMENTS_OK;
}

static int run(int argc, char **argv)
{
	struct sample_request request = {
		/* With the program's name, which main() has stepped over. */
		.command_line = argv - 1,
		.output = DEFAULT_OUTPUT,
		.interval_ms = DEFAULT_INTERVAL_MS,
	};
	int status = take_arguments(&request, argc, argv);

	if (status == ARGUMENTS_OK)
		status = sample(&request);
	named_events_free(&request.events);
	return status;
}

const struct command sample_command = {
	.name = "sample",
	.summary = "sample a command, a process or the machine into perf.data",
	.help = help,
	.run = run,
};

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <limits.h>
#include <string.h>

#include "tools/cli/trace-arguments.h"
#include "record/perf/rings.h"
#include "record/sample/sampler.h"

#define DEFAULT_OUTPUT	    "perf.data"
#define DEFAULT_INTERVAL_MS 1000
/* The amount that any user may lock per CPU. --overwrite splits it between two rings. */
#define DEFAULT_RING_SIZE (512 * KIB)

static bool parse_events(const struct command_option *option, const char *text)
{
	return !named_events_parse(option->state, text);
}

static void take_arguments(struct sample_request *request, int argc, char **argv)
{
	struct trace_arguments target = { .is_for_samples = true };
	struct command_option own[] = {
		{ "--event", 'e', .parse = parse_events, .state = &request->events },
		{ "--frequency", 'F', .number = &request->frequency, .most = INT_MAX },
		{ "--count", 'c', .number = &request->period, .most = LLONG_MAX },
		{ "--call-chains", 'g', .flag = &request->call_chains },
		{ "--branch-stacks", 'b', .flag = &request->branch_stacks },
		{ "--output", 'o', .text = &request->output },
		{ RING_SIZE_OPTION(&request->ring_size) },
		{ "--overwrite", .flag = &request->overwrite },
		{ "--interval", 'I', .number = &request->interval_ms, .most = INT_MAX },
		{ "--duration", 'd', .number = &request->max_intervals, .most = INT_MAX },
		{ "--sample-cpu", .flag = &request->with_cpu },
		{ "--sample-id", .takes_no_value = true },
		{ "--verbose", 'v', .flag = &request->verbose },
		{},
	};

	trace_arguments_parse(&target, argc, argv, own);
	if (!*request->output || !strcmp(request->output, "-"))
		usage_error("-o needs the name of a file");
	request->argv = optind < argc ? argv + optind : NULL;
	request->pid = target.options.pid;
	request->cpus = target.options.cpus;
	request->everyone =
		target.everything || (!request->argv && !request->pid && CPU_COUNT(&request->cpus));
	if (!request->ring_size)
		request->ring_size = DEFAULT_RING_SIZE / (request->overwrite ? 2 : 1);
	if (request->frequency && request->period)
		usage_error("-F and -c both set the rate; choose one");
	if (!request->argv && !request->pid && !request->everyone)
		usage_error("no command to sample, nor -p or -a");
}

static int run(int argc, char **argv)
{
	struct sample_request request = {
		/* With the program's name, which main() has stepped over. */
		.command_line = argv - 1,
		.output = DEFAULT_OUTPUT,
		.interval_ms = DEFAULT_INTERVAL_MS,
	};
	int status;

	take_arguments(&request, argc, argv);
	status = sample(&request);
	named_events_free(&request.events);
	return status;
}

const struct command sample_command = {
	.name = "sample",
	.summary = "sample a command, a process or the machine into perf.data",
	.help = "Usage: spt sample [OPTION]... [--] [COMMAND [ARGUMENT]...]\n"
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
		"  sudo spt sample -a -e sched:sched_switch -- sleep 1\n",
	.run = run,
	.runs_program = true,
};

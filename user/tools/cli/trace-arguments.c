// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <limits.h>
#include <string.h>

#include "lib/base/alloc.h"
#include "record/host/proc.h"
#include "tools/cli/trace-arguments.h"
#include "tools/views/figures.h"

#define TRACEPOINT_PREFIX "tracepoint:"
#define LOG_PREFIX	  "log:"
#define TASK_COMM_LEN	  16

/* The options' tags. */
enum {
	HARDWARE = BIT(0), /* it needs trace hardware */
	TARGET = HARDWARE | BIT(1),
	STOPS = BIT(2),
};

static bool parse_pid(const struct command_option *option, const char *text)
{
	struct trace_options *options = option->state;
	u64 pid;

	if (!parse_u64(text, 10, &pid) || !pid || pid > INT_MAX)
		return false;
	options->pid = (pid_t)pid;
	return true;
}

static bool parse_tid(const struct command_option *option, const char *text)
{
	struct trace_options *options = option->state;

	if (!parse_pid(option, text))
		return false;
	options->tid = options->pid;
	options->pid = find_process_of_thread(options->tid);
	return options->pid;
}

static bool parse_comm(const struct command_option *option, const char *text)
{
	struct trace_options *options = option->state;

	options->comm = text;
	return *text && strlen(text) < TASK_COMM_LEN;
}

static bool parse_cpus(const struct command_option *option, const char *text)
{
	struct trace_options *options = option->state;

	return parse_cpu_list(text, &options->cpus);
}

static bool parse_range(const struct command_option *option, const char *function)
{
	struct trace_options *options = option->state;

	if (!*function || options->nr_ranges == MAX_FUNCTION_RANGES)
		return false;
	options->ranges[options->nr_ranges++] =
		(struct function_range){ function, option->tag & STOPS };
	return true;
}

static bool parse_timing(const struct command_option *option, const char *text)
{
	struct trace_options *options = option->state;
	static const char *const names[] = {
		[TIMING_TSC] = "tsc",
		[TIMING_MTC] = "mtc",
		[TIMING_CYC] = "cyc",
	};

	for (options->timing = TIMING_TSC; options->timing < ARRAY_SIZE(names); options->timing++)
		if (!strcasecmp(names[options->timing], text))
			return true;
	return false;
}

/* The first line that the kernel prints at each of these. */
static const struct {
	const char *name;
	const char *message;
} kernel_reports[] = {
	{ "warn", "[ cut here ]" },
	{ "softlockup", "BUG: soft lockup" },
	{ "hung-task", " blocked for more than " },
};

static bool parse_trigger(const struct command_option *option, const char *text)
{
	struct trace_options *options = option->state;
	struct trigger trigger = { TRIGGER_FUNCTION, text };

	if (!strcmp(text, "signal"))
		trigger.kind = TRIGGER_SIGNAL;
	else if (!strcmp(text, "crash"))
		trigger.kind = TRIGGER_CRASH;
	else if (has_prefix(text, TRACEPOINT_PREFIX))
		/* A tracepoint's name is unique without that of its system. */
		trigger = (struct trigger){ TRIGGER_TRACEPOINT, strrchr(text, ':') + 1 };
	else if (has_prefix(text, LOG_PREFIX))
		trigger = (struct trigger){ TRIGGER_LOG, text + strlen(LOG_PREFIX) };
	for (size_t i = 0; i < ARRAY_SIZE(kernel_reports); i++)
		if (!strcmp(text, kernel_reports[i].name))
			trigger = (struct trigger){ TRIGGER_LOG, kernel_reports[i].message };
	if (!*trigger.name || options->nr_triggers == MAX_TRIGGERS)
		return false;
	options->triggers[options->nr_triggers++] = trigger;
	return true;
}

static bool parse_event(const struct command_option *option, const char *text)
{
	struct trace_options *options = option->state;

	/* A slash is perf's way to name a PMU, as in intel_pt//u. */
	if (!*text || strchr(text, '/') || options->nr_events == MAX_EVENT_OPTIONS)
		return false;
	options->events[options->nr_events++] = text;
	return true;
}

static bool parse_cgroup(const char *text, u64 *id)
{
	*id = find_cgroup_id(text);
	return *id;
}

static bool parse_slower_than(const char *text, u64 *nanoseconds)
{
	__autofree char *copy = xstrdup(text);

	return has_suffix(text, "s") && parse_nanoseconds(copy, nanoseconds) && *nanoseconds;
}

static void note_option(struct trace_arguments *arguments, const struct command_option *option)
{
	/* Messages call these three by their letters. */
	const char *name = option->letter == 'a' ? "-a" :
			   option->letter == 'p' ? "-p" :
			   option->letter == 'C' ? "-C" :
						   option->name;

	if (option->tag == TARGET && arguments->target)
		usage_error("%s cannot follow %s; choose one", name, arguments->target);
	if (option->tag == TARGET)
		arguments->target = name;
	if (option->tag & HARDWARE && !arguments->hardware_option)
		arguments->hardware_option = name;
}

#define PARSE(function, text) .parse = (function), .state = options, .rule = (text)
#define RANGE_RULE	      " takes a function, up to 4 between --filter and --stop-at"

void trace_arguments_parse(struct trace_arguments *arguments, int argc, char **argv,
			   struct command_option *own)
{
	struct trace_options *options = &arguments->options;
	bool has_function = false;
	struct command_option few[] = {
		{ "--all", 'a', .flag = &arguments->everything, .tag = TARGET },
		{ "--pid", 'p', PARSE(parse_pid, "-p takes a process ID"), .tag = TARGET },
		{ "--cpus", 'C', PARSE(parse_cpus, "-C takes CPUs below 1024, such as 0,4-7"),
		  .tag = HARDWARE },
		{ .more = own },
	};
	struct command_option all[] = {
		{ "--user", 'u', .flag = &options->user },
		{ "--kernel", 'k', .flag = &options->kernel, .tag = HARDWARE },
		{ "--all-markers", .flag = &options->all_markers, .tag = HARDWARE },
		{ "--tid", 't', .tag = TARGET,
		  PARSE(parse_tid,
			"--tid takes the ID of a running thread, as 'ps -eL' shows it") },
		{ "--cgroup", 'G', .number = &options->cgroup, .parse_number = parse_cgroup,
		  .tag = TARGET,
		  .rule = "--cgroup takes a cgroup of version 2 that exists, as /proc/PID/cgroup shows it, or its folder" },
		{ "--comm", .tag = TARGET,
		  PARSE(parse_comm, "--comm takes a name as ps shows it, of 1 to 15 bytes") },
		{ "--filter", PARSE(parse_range, "--filter" RANGE_RULE), .tag = HARDWARE },
		{ "--stop-at", PARSE(parse_range, "--stop-at" RANGE_RULE),
		  .tag = HARDWARE | STOPS },
		{ "--timing", PARSE(parse_timing, "--timing is tsc, mtc or cyc") },
		{ BUFFER_SIZE_OPTION(&options->buffer_size), .tag = HARDWARE },
		{ "--trigger", PARSE(parse_trigger, "--trigger takes an event, up to 8 times"),
		  .tag = HARDWARE },
		{ "--slower-than", .number = &options->slower_than_ns,
		  .parse_number = parse_slower_than, .tag = HARDWARE,
		  .rule = "--slower-than takes a time such as 200us" },
		{ "--event", 'e', .tag = HARDWARE,
		  PARSE(parse_event,
			"--event takes ftrace's events, up to 64 times (the trace itself needs none)") },
		{ .more = few },
	};
	const struct command_option *option;

	while ((option = next_option(argc, argv, arguments->is_for_samples ? few : all)))
		note_option(arguments, option);
	for (size_t i = 0; i < options->nr_triggers; i++)
		has_function |= options->triggers[i].kind == TRIGGER_FUNCTION;
	if (options->slower_than_ns && !has_function)
		usage_error("--slower-than needs --trigger FUNCTION");
}

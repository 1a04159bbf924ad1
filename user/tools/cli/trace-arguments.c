// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <limits.h>
#include <string.h>

#include "lib/base/text.h"
#include "record/host/targets.h"
#include "tools/cli/time-range.h"
#include "tools/cli/trace-arguments.h"

#define TRACEPOINT_PREFIX "tracepoint:"
#define LOG_PREFIX	  "log:"
#define TASK_COMM_LEN	  16

static bool parse_pid(struct trace_options *options, const char *text)
{
	u64 pid;

	if (!parse_u64(text, 10, &pid) || !pid || pid > INT_MAX)
		return false;
	options->pid = (pid_t)pid;
	return true;
}

static bool parse_tid(struct trace_options *options, const char *text)
{
	if (!parse_pid(options, text))
		return false;
	options->tid = options->pid;
	options->pid = find_process_of_thread(options->tid);
	return options->pid;
}

static bool parse_cgroup(struct trace_options *options, const char *text)
{
	options->cgroup = find_cgroup_id(text);
	return options->cgroup;
}

static bool parse_comm(struct trace_options *options, const char *text)
{
	options->comm = text;
	return *text && strlen(text) < TASK_COMM_LEN;
}

static bool parse_cpus(struct trace_options *options, const char *text)
{
	return parse_cpu_list(text, &options->cpus);
}

static bool add_range(struct trace_options *options, const char *function, bool stops)
{
	if (!*function || options->nr_ranges == MAX_FUNCTION_RANGES)
		return false;
	options->ranges[options->nr_ranges++] = (struct function_range){ function, stops };
	return true;
}

static bool parse_filter(struct trace_options *options, const char *text)
{
	return add_range(options, text, false);
}

static bool parse_stop_at(struct trace_options *options, const char *text)
{
	return add_range(options, text, true);
}

static bool parse_timing(struct trace_options *options, const char *text)
{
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

static bool parse_buffer_size(struct trace_options *options, const char *text)
{
	return parse_size(text, &options->buffer_size);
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

static bool parse_trigger(struct trace_options *options, const char *text)
{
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

static bool parse_slower_than(struct trace_options *options, const char *text)
{
	__autofree char *copy = xstrdup(text);

	return has_suffix(text, "s") && parse_nanoseconds(copy, &options->slower_than_ns) &&
	       options->slower_than_ns;
}

static bool parse_event(struct trace_options *options, const char *text)
{
	/* A slash is perf's way to name a PMU, as in intel_pt//u. */
	if (!*text || strchr(text, '/') || options->nr_events == MAX_EVENT_OPTIONS)
		return false;
	options->events[options->nr_events++] = text;
	return true;
}

#define RANGE_VALUE "takes a function, up to 4 between --filter and --stop-at"

static const struct rule {
	int option;
	const char *name;
	bool (*parse)(struct trace_options *options, const char *text);
	const char *value;
} rules[] = {
	{ 'a', .name = "-a" },
	{ 'u', .name = "--user" },
	{ 'k', .name = "--kernel" },
	{ OPTION_ALL_MARKERS, .name = "--all-markers" },
	{ 'p', "-p", parse_pid, "takes a process ID" },
	{ 't', "--tid", parse_tid, "takes the ID of a running thread, as 'ps -eL' shows it" },
	{ 'G', "--cgroup", parse_cgroup,
	  "takes a cgroup of version 2 that exists, as /proc/PID/cgroup shows it, or its folder" },
	{ 'C', "-C", parse_cpus, "takes CPUs below 1024, such as 0,4-7" },
	{ OPTION_COMM, "--comm", parse_comm, "takes a name as ps shows it, of 1 to 15 bytes" },
	{ OPTION_FILTER, "--filter", parse_filter, RANGE_VALUE },
	{ OPTION_STOP_AT, "--stop-at", parse_stop_at, RANGE_VALUE },
	{ OPTION_TIMING, "--timing", parse_timing, "is tsc, mtc or cyc" },
	{ OPTION_BUFFER_SIZE, "--buffer-size", parse_buffer_size, "takes a size such as 64M" },
	{ OPTION_TRIGGER, "--trigger", parse_trigger, "takes an event, up to 8 times" },
	{ OPTION_SLOWER_THAN, "--slower-than", parse_slower_than, "takes a time such as 200us" },
	{ 'e', "--event", parse_event,
	  "takes ftrace's events, up to 64 times (the trace itself needs none)" },
};

static int apply_rule(struct trace_arguments *arguments, const struct rule *rule)
{
	int option = rule->option;

	if (rule->parse && !rule->parse(&arguments->options, optarg))
		return usage_error(arguments->command, "%s %s, not '%s'", rule->name, rule->value,
				   optarg);
	if (option == 'a' || option == 'p' || option == 't' || option == 'G' ||
	    option == OPTION_COMM) {
		if (arguments->target)
			return usage_error(arguments->command, "%s cannot follow %s; choose one",
					   rule->name, arguments->target);
		arguments->target = rule->name;
	}
	arguments->options.user |= option == 'u';
	arguments->options.kernel |= option == 'k';
	arguments->options.all_markers |= option == OPTION_ALL_MARKERS;
	if (option != 'u' && option != OPTION_TIMING && !arguments->hardware_option)
		arguments->hardware_option = rule->name;
	return ARGUMENTS_OK;
}

int trace_arguments_take(struct trace_arguments *arguments, int option, char **argv)
{
	for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
		if (rules[i].option == option)
			return apply_rule(arguments, &rules[i]);
	return other_option(arguments->command, option, argv);
}

int trace_arguments_check(const struct trace_arguments *arguments)
{
	const struct trace_options *options = &arguments->options;
	bool has_function = false;

	for (size_t i = 0; i < options->nr_triggers; i++)
		has_function |= options->triggers[i].kind == TRIGGER_FUNCTION;
	if (options->slower_than_ns && !has_function)
		return usage_error(arguments->command, "--slower-than needs --trigger FUNCTION");
	return ARGUMENTS_OK;
}

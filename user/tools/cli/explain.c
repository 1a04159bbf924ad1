// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/terminal.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/cli/time-range.h"
#include "tools/views/explanation.h"

#define DEFAULT_SLOWEST 100

enum explain_option {
	EXPLAIN_BY = COMMAND_OPTION,
	EXPLAIN_SLOWER_THAN,
	EXPLAIN_SLOWEST,
};

struct explain_options {
	const char *function;
	const char *slower_than;
	u64 slowest;
	enum {
		BY_TIME,
		BY_INSTRUCTIONS,
		BY_WHAT_THERE_IS
	} by;
};

static int take_option(int option, void *state)
{
	static const char *const measures[] = { "time", "instructions", NULL };
	struct explain_options *options = state;

	if (option == EXPLAIN_BY)
		return take_word(&explain_command, "--by", measures, &options->by);
	if (option == EXPLAIN_SLOWER_THAN)
		options->slower_than = optarg;
	else if (!parse_u64(optarg, 10, &options->slowest) || !options->slowest ||
		 options->slowest > MAX_SLOWEST)
		return usage_error(&explain_command, "--slowest takes 1 to %d calls, not '%s'",
				   MAX_SLOWEST, optarg);
	return ARGUMENTS_OK;
}

static bool parse_threshold(const struct trace *trace, enum unit unit, const char *text,
			    u64 *threshold)
{
	if (unit != UNIT_NANOSECONDS)
		return parse_u64(text, 0, threshold) && *threshold;
	if (!parse_nanoseconds(text, threshold))
		return false;
	*threshold = mul_div(*threshold, trace->clock_hz, NSEC_PER_SEC);
	return *threshold;
}

static int explain_calls(struct slow_calls *calls, const char *function, enum unit unit,
			 u64 threshold, bool json)
{
	const struct timeline *timeline = calls->stacks.timeline;

	if (!calls->latency.time.count)
		return fail(
			"%s has 0 whole calls to compare, and %llu that the trace holds in part; 'spt report --function' shows what it did",
			function, calls->latency.nr_cut + calls->latency.nr_unfinished);
	slow_calls_compare(calls, threshold,
			   calls->by_time ? time_resolution(timeline->trace, timeline->has_cycles) :
					    0);
	terminal_use_pager();
	terminal_begin_results();
	show_explanation(calls, function, unit, json);
	return 0;
}

static int explain(struct input *input, const struct explain_options *options)
{
	enum unit unit = options->by == BY_INSTRUCTIONS ?
				 UNIT_INSTRUCTIONS :
				 time_unit(&input->trace, input->raw_ticks);
	struct slow_calls calls;
	struct timeline timeline;
	int error = 0;
	u64 threshold = 0;

	if (options->by == BY_TIME && unit == UNIT_INSTRUCTIONS)
		return command_error("%s has no times; give --by instructions", input->name);
	if (options->slower_than &&
	    !parse_threshold(&input->trace, unit, options->slower_than, &threshold))
		return usage_error(&explain_command, "--slower-than takes %s, not '%s'",
				   unit == UNIT_NANOSECONDS ? "a time such as 200us" :
							      unit_name(unit),
				   options->slower_than);
	input_decode(input, slow_calls_init(&calls, unit != UNIT_INSTRUCTIONS, options->slowest),
		     &timeline);
	if (timeline.totals.instructions)
		error = explain_calls(&calls, options->function, unit, threshold, input->json);
	slow_calls_free(&calls);
	return input_finish(input, &timeline, error);
}

static int run_explain(int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "by", required_argument, NULL, EXPLAIN_BY },
		{ "slower-than", required_argument, NULL, EXPLAIN_SLOWER_THAN },
		{ "slowest", required_argument, NULL, EXPLAIN_SLOWEST },
		JSON_OPTION,
		INLINE_OPTION,
		FULL_NAMES_OPTION,
		FILTER_OPTIONS,
		INPUT_OPTIONS,
		{},
	};
	struct explain_options options = { .slowest = DEFAULT_SLOWEST, .by = BY_WHAT_THERE_IS };
	__cleanup(input_free) struct input input;
	int status;

	input_init(&input, &explain_command);
	input.first_operand = &options.function;
	status = input_parse(&input, argc, argv, long_options, take_option, &options);
	if (status != ARGUMENTS_OK)
		return status;
	if (options.function && input.selection.functions.count && !input.request.path)
		input.request.path = options.function; /* after --function, as in other commands */
	else if (options.function)
		*vec_push(&input.selection.functions) = options.function;
	if (input.selection.functions.count != 1)
		return usage_error(&explain_command, "name one function, as in 'spt explain main'");
	options.function = input.selection.functions.items[0];
	status = input_open(&input);
	return status == ARGUMENTS_OK ? explain(&input, &options) : status;
}

const struct command explain_command = {
	.name = "explain",
	.summary = "say why some calls of a function were slow",
	.help = "Usage: spt explain [OPTION]... FUNCTION [CAPTURE]\n"
		"Set a function's slowest calls against its typical ones, and name the\n"
		"difference: a branch, a loop, a callee, a page fault, an interrupt, or time\n"
		"off the CPU.\n"
		"\n"
		"  --slower-than TIME   which calls are slow (default: those that stand out)\n"
		"  --slowest N          explain at most so many (default: 100)\n"
		"  --by instructions    compare instructions, not time\n"
		"  --json               a summary, then one JSON object a cause\n" INLINE_HELP
			FULL_NAMES_HELP FILTER_HELP INPUT_HELP "\n"
		"Examples:\n"
		"  spt explain handle_request\n"
		"  spt explain --slower-than 200us --comm nginx ngx_http_handler slow.data\n",
	.run = run_explain,
};

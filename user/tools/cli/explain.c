// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/terminal.h"
#include "tools/analysis/inlined-stacks.h"
#include "tools/cli/input.h"
#include "tools/views/explanation.h"

#define DEFAULT_SLOWEST 100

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

static int show_calls(struct slow_calls *calls, const char *function, enum unit unit, bool json)
{
	if (!calls->latency.time.count)
		return fail(
			"%s has 0 whole calls to compare, and %llu that the trace holds in part; 'spt report --function' shows what it did",
			function, calls->latency.nr_cut + calls->latency.nr_unfinished);
	terminal_use_pager();
	terminal_begin_results();
	show_explanation(calls, function, unit, json);
	return 0;
}

static void compare_calls(struct input *input, struct slow_calls_request request,
			  struct slow_calls *calls, struct timeline *timeline)
{
	input->finds_inlined = !input->shows_inlined;
	request.inlined = input->finds_inlined ? &input->inlined : NULL;
	input_decode(input, slow_calls_init(calls, &request), timeline);
	if (!calls->has_given_up)
		return;
	slow_calls_free(calls);
	request.inlined = NULL;
	timeline->view = slow_calls_init(calls, &request);
	if (timeline_rerun_inlined(timeline, &input->inlined))
		give_up();
	timeline->totals.instructions = calls->stacks.selected.instructions;
}

static int explain(struct input *input, const struct explain_options *options)
{
	enum unit unit = options->by == BY_INSTRUCTIONS ?
				 UNIT_INSTRUCTIONS :
				 time_unit(&input->trace, input->raw_ticks);
	struct slow_calls_request request = {
		.by_time = unit != UNIT_INSTRUCTIONS,
		.limit = options->slowest,
		.resolution = time_resolution(&input->trace, false),
	};
	struct slow_calls calls;
	struct timeline timeline;
	int error = 0;

	if (options->by == BY_TIME && unit == UNIT_INSTRUCTIONS)
		return command_error("%s has no times; give --by instructions", input->name);
	if (options->slower_than &&
	    !parse_threshold(&input->trace, unit, options->slower_than, &request.threshold))
		usage_error("--slower-than takes %s, not '%s'",
			    unit == UNIT_NANOSECONDS ? "a time such as 200us" : unit_name(unit),
			    options->slower_than);
	compare_calls(input, request, &calls, &timeline);
	if (timeline.totals.instructions)
		error = show_calls(&calls, options->function, unit, input->json);
	slow_calls_free(&calls);
	return input_finish(input, &timeline, error);
}

static int run_explain(int argc, char **argv)
{
	static const char *const measures[] = { "time", "instructions", NULL };
	struct explain_options options = { .slowest = DEFAULT_SLOWEST, .by = BY_WHAT_THERE_IS };
	__cleanup(input_free) struct input input;
	struct command_option own[] = {
		{ "--by", .choice = &options.by, .words = measures },
		{ "--slower-than", .text = &options.slower_than },
		{ "--slowest", .number = &options.slowest, .most = MAX_SLOWEST,
		  .rule = "--slowest takes 1 to " __stringify(MAX_SLOWEST) " calls" },
		JSON_OPTION(&input),
		INLINE_OPTION(&input),
		FULL_NAMES_OPTION(&input),
		{},
	};

	input_init(&input);
	input.first_operand = &options.function;
	input_parse(&input, argc, argv, own);
	if (options.function && input.selection.functions.count && !input.request.path)
		input.request.path = options.function; /* after --function, as in other commands */
	else if (options.function)
		*vec_push(&input.selection.functions) = options.function;
	if (input.selection.functions.count != 1)
		usage_error("name one function, as in 'spt explain main'");
	options.function = input.selection.functions.items[0];
	return input_open(&input) ? EXIT_FAILURE : explain(&input, &options);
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

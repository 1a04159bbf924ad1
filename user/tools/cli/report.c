// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/terminal.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/analysis/inlined-stacks.h"
#include "tools/cli/input.h"
#include "tools/views/report.h"
#include "tools/views/samples.h"

#define DEFAULT_LEAST_SHARE  0.001
#define DEFAULT_IRQS_OFF_TOP 10

enum report_option {
	REPORT_OPTION_BY = COMMAND_OPTION,
	REPORT_OPTION_TREE,
	REPORT_OPTION_CALLERS,
	REPORT_OPTION_CALLEES,
	REPORT_OPTION_IRQS_OFF,
	REPORT_OPTION_SORT,
	REPORT_OPTION_TOP,
	REPORT_OPTION_MIN_PERCENT,
	REPORT_OPTION_SAMPLES,
};

static int set_kind(struct report_options *options, enum report_kind kind)
{
	if (options->kind != REPORT_FUNCTIONS && options->kind != kind)
		return usage_error(
			&report_command,
			"give only one of --by, --tree, --callers, --callees and --irqs-off");
	options->kind = kind;
	return ARGUMENTS_OK;
}

static int take_percent(struct report_options *options)
{
	char *end;

	options->least_share = strtod(optarg, &end) / 100;
	if (end != optarg && !end[*end == '%'] && options->least_share >= 0 &&
	    options->least_share <= 1)
		return ARGUMENTS_OK;
	return usage_error(&report_command, "--min-percent takes 0 to 100, not '%s'", optarg);
}

static int take_option(int option, void *state)
{
	static const char *const kinds[] = { "function", "thread", "library", "line", NULL };
	static const char *const orders[] = { "self",	    "total", "self-time",
					      "total-time", "calls", NULL };
	struct report_options *options = state;
	unsigned int kind;

	switch (option) {
	case REPORT_OPTION_BY:
		if (take_word(&report_command, "--by", kinds, &kind) != ARGUMENTS_OK)
			return EXIT_USAGE;
		return set_kind(options, kind);
	case REPORT_OPTION_TREE:
		return set_kind(options, REPORT_TREE);
	case REPORT_OPTION_CALLERS:
	case REPORT_OPTION_CALLEES:
		*vec_push(&options->subjects.functions) = optarg;
		return set_kind(options,
				option == REPORT_OPTION_CALLERS ? REPORT_CALLERS : REPORT_CALLEES);
	case REPORT_OPTION_IRQS_OFF:
		return set_kind(options, REPORT_IRQS_OFF);
	case REPORT_OPTION_SORT:
		return take_word(&report_command, "--sort", orders, &options->order);
	case REPORT_OPTION_TOP:
		if (parse_u64(optarg, 10, &options->top))
			return ARGUMENTS_OK;
		return usage_error(&report_command, "--top takes a number, not '%s'", optarg);
	case REPORT_OPTION_MIN_PERCENT:
		return take_percent(options);
	default:
		options->samples = true;
		return ARGUMENTS_OK;
	}
}

/* Frames for inlined functions are slow, so only the reports that show them get them. */
static bool needs_inlined_frames(const struct input *input, const struct report_options *options)
{
	const struct timeline timeline = {
		.trace = &input->trace,
		.selection = input->selection,
		.nr_threads = input->nr_threads,
	};

	if (!options->shows_inlined)
		return options->subjects.functions.count &&
		       inlined_function_ran(&timeline, &options->subjects);
	if (options->kind == REPORT_FUNCTIONS)
		return !report_counts_inlined(options, &input->selection);
	return options->kind >= REPORT_TREE || input->selection.depth;
}

static int report_trace(struct input *input, const struct report_options *options)
{
	struct timeline timeline;
	struct report report;
	int error = 0;

	if (is_by_time(options->order) && input->trace.origin == UNKNOWN_TIME)
		return command_error("%s has no times; sort by self, total or calls", input->name);
	input->shows_inlined = needs_inlined_frames(input, options);
	input_decode(input, report_init(&report, options, &input->selection), &timeline);
	terminal_begin_results();
	if (timeline.totals.instructions)
		error = report_show(&report, &timeline);
	report_free(&report);
	return input_finish(input, &timeline, error);
}

static int report_samples(const struct input *input, const struct report_options *options)
{
	u64 nr_selected;
	int error, status;

	if (options->order != ORDER_SELF && options->order != ORDER_TOTAL)
		return command_error(
			"the samples of %s tell neither calls nor times; sort by self or total",
			input->name);
	if (options->shows_inlined)
		return command_error("--inline needs a trace; for the samples of %s, use --by line",
				     input->name);
	terminal_begin_results();
	error = show_sample_report(&input->trace, &input->selection, options, &nr_selected);
	status = input_conclude_samples(input, nr_selected);
	return error ? EXIT_FAILURE : status;
}

/* A CPU's flag passes from thread to thread, so all must be followed. */
static void decode_all_threads(struct input *input, struct irqs_off *irqs,
			       struct timeline *timeline, enum unit unit)
{
	const struct selection wanted = input->selection;

	input->selection.pids.list.count = 0;
	input->selection.tids.list.count = 0;
	input->selection.comms.count = 0;
	input_decode(input, irqs_off_init(irqs, &wanted, unit != UNIT_INSTRUCTIONS), timeline);
	input->selection = wanted;
	irqs->threads = NULL;
}

static int report_irqs_off(struct input *input, const struct report_options *options)
{
	enum unit unit = time_unit(&input->trace, options->raw_ticks);
	struct timeline timeline;
	struct irqs_off irqs;
	int error = 0;

	if (selects_some_calls(&input->selection) || options->samples || options->order)
		return usage_error(
			input->command,
			"--irqs-off does not go with --function, --depth, --sort or --samples");
	if (!first_protocol(&input->trace)->isa->shows_interrupt_flag)
		return command_error(
			"--irqs-off needs an x86 trace; elsewhere the kernel turns interrupts on with a register's value, which no trace holds");
	decode_all_threads(input, &irqs, &timeline, unit);
	terminal_begin_results();
	if (irqs.kernel_instructions)
		show_irqs_off(&irqs, unit, options->top ?: DEFAULT_IRQS_OFF_TOP, options->json);
	else if (timeline.totals.instructions)
		error = fail("%s has none of the kernel's flow; record with -k or -a", input->name);
	irqs_off_free(&irqs);
	return input_finish(input, &timeline, error);
}

static int run_report(int argc, char **argv)
{
	static const struct option long_options[] = {
		{ "by", required_argument, NULL, REPORT_OPTION_BY },
		{ "tree", no_argument, NULL, REPORT_OPTION_TREE },
		{ "callers", required_argument, NULL, REPORT_OPTION_CALLERS },
		{ "callees", required_argument, NULL, REPORT_OPTION_CALLEES },
		{ "irqs-off", no_argument, NULL, REPORT_OPTION_IRQS_OFF },
		{ "sort", required_argument, NULL, REPORT_OPTION_SORT },
		{ "top", required_argument, NULL, REPORT_OPTION_TOP },
		{ "min-percent", required_argument, NULL, REPORT_OPTION_MIN_PERCENT },
		{ "samples", no_argument, NULL, REPORT_OPTION_SAMPLES },
		JSON_OPTION,
		INLINE_OPTION,
		FULL_NAMES_OPTION,
		FILTER_OPTIONS,
		INPUT_OPTIONS,
		{},
	};
	struct report_options options = { .least_share = DEFAULT_LEAST_SHARE };
	__cleanup(input_free) struct input input;
	int status;

	input_init(&input, &report_command);
	status = input_parse(&input, argc, argv, long_options, take_option, &options);
	options.raw_ticks = input.raw_ticks;
	options.shows_inlined = input.shows_inlined;
	options.json = input.json;
	if (status == ARGUMENTS_OK && options.kind == REPORT_TREE && options.order == ORDER_CALLS)
		status = usage_error(&report_command,
				     "--tree sorts by instructions or time, not by calls");
	if (status == ARGUMENTS_OK)
		status = input_open(&input);
	terminal_use_colour();
	terminal_use_pager();
	if (status == ARGUMENTS_OK && options.kind == REPORT_IRQS_OFF)
		status = report_irqs_off(&input, &options);
	if (status == ARGUMENTS_OK)
		status = options.samples || is_sampled(&input.trace) ?
				 report_samples(&input, &options) :
				 report_trace(&input, &options);
	selection_free(&options.subjects);
	return status;
}

const struct command report_command = {
	.name = "report",
	.summary = "show the exact profile: calls, instructions and time",
	.help = "Usage: spt report [OPTION]... [CAPTURE]\n"
		"Show what each function cost: by itself, and with all that it called.\n"
		"With --function, also how long its calls took.\n"
		"\n"
		"  --by WHAT            function (the default), thread, library or line\n"
		"  --tree               each path of calls\n"
		"  --min-percent P      leave out the paths that cost less (default: 0.1)\n"
		"  --callers NAME       who called this function, and what that cost\n"
		"  --callees NAME       what it called\n"
		"  --irqs-off           the longest stretches with interrupts off, and their code\n"
		"  --sort KEY           self (the default), total, self-time, total-time or calls\n"
		"  --top N              only the first N rows\n"
		"  --samples            a perf.data's samples (the default if it has no trace)\n"
		"  --json               one JSON object a row\n" INLINE_HELP FULL_NAMES_HELP
			FILTER_HELP INPUT_HELP "\n"
		"Examples:\n"
		"  spt report --top 20\n"
		"  spt report --tree --sort total-time --comm nginx\n"
		"  spt report --function handle_request\n",
	.run = run_report,
};

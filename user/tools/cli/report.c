// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/terminal.h"
#include "tools/analysis/inlined-stacks.h"
#include "tools/cli/input.h"
#include "tools/views/report.h"
#include "tools/views/samples.h"

#define DEFAULT_LEAST_SHARE  0.001
#define DEFAULT_IRQS_OFF_TOP 10

/* For the options that choose the kind of report. All but --by have it as their tag. */
static bool parse_kind(const struct command_option *option, const char *text)
{
	static const char *const kinds[] = { "function", "thread", "library", "line", NULL };
	enum report_kind kind = option->tag ?: find_word(option->name, kinds, text);
	struct report_options *options = option->state;

	if (options->kind != REPORT_FUNCTIONS && options->kind != kind)
		usage_error("give only one of --by, --tree, --callers, --callees and --irqs-off");
	if (kind == REPORT_CALLERS || kind == REPORT_CALLEES)
		*vec_push(&options->subjects.functions) = text;
	options->kind = kind;
	return true;
}

static bool parse_percent(const struct command_option *option, const char *text)
{
	double *share = option->state;
	char *end;

	*share = strtod(text, &end) / 100;
	return end != text && !end[*end == '%'] && *share >= 0 && *share <= 1;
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
	input_decode(input, report_init(&report, options, &input->trace, &input->selection),
		     &timeline);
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
		usage_error("--irqs-off does not go with --function, --depth, --sort or --samples");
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

#define KIND(kind) .parse = parse_kind, .state = &options, .tag = (kind)

static int run_report(int argc, char **argv)
{
	static const char *const orders[] = { "self",	    "total", "self-time",
					      "total-time", "calls", NULL };
	struct report_options options = { .least_share = DEFAULT_LEAST_SHARE };
	__cleanup(input_free) struct input input;
	struct command_option own[] = {
		{ "--by", KIND(0) },
		{ "--tree", KIND(REPORT_TREE), .takes_no_value = true },
		{ "--callers", KIND(REPORT_CALLERS) },
		{ "--callees", KIND(REPORT_CALLEES) },
		{ "--irqs-off", KIND(REPORT_IRQS_OFF), .takes_no_value = true },
		{ "--sort", .choice = &options.order, .words = orders },
		{ "--top", .number = &options.top, .may_be_zero = true,
		  .rule = "--top takes a number" },
		{ "--min-percent", .parse = parse_percent, .state = &options.least_share,
		  .rule = "--min-percent takes 0 to 100" },
		{ "--samples", .flag = &options.samples },
		JSON_OPTION(&input),
		INLINE_OPTION(&input),
		FULL_NAMES_OPTION(&input),
		{},
	};
	int status;

	input_init(&input);
	input_parse(&input, argc, argv, own);
	options.raw_ticks = input.raw_ticks;
	options.shows_inlined = input.shows_inlined;
	options.json = input.json;
	if (options.kind == REPORT_TREE && options.order == ORDER_CALLS)
		usage_error("--tree sorts by instructions or time, not by calls");
	terminal_use_colour();
	terminal_use_pager();
	if (input_open(&input))
		status = EXIT_FAILURE;
	else if (options.kind == REPORT_IRQS_OFF)
		status = report_irqs_off(&input, &options);
	else if (options.samples || is_sampled(&input.trace))
		status = report_samples(&input, &options);
	else
		status = report_trace(&input, &options);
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

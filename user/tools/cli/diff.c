// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/output.h"
#include "console/terminal.h"
#include "tools/cli/input.h"
#include "tools/diff/compare.h"

/* As diff(1) has them. They are also the values of enum verdict. */
#define EXIT_TROUBLE 2

struct request {
	struct diff_options options;
	struct input inputs[NR_RUNS];
};

/* Both inputs get all the options, and then one trace each. */
static void parse(struct request *request, int side, int argc, char **argv)
{
	struct input *input = &request->inputs[side];
	struct command_option own[] = {
		{ "--from", .text = &request->options.from },
		{ "--ignore", .texts = &request->options.ignored },
		{ "--system", .flag = &request->options.system },
		JSON_OPTION(input),
		FULL_NAMES_OPTION(input),
		{},
	};

	optind = 0;
	request->options.ignored.count = 0;
	input_init(input);
	input->takes_many = true;
	input_parse(input, argc, argv, own);
	if (input->request.path)
		usage_error("name the two captures without -i");
	if (argc - optind == NR_RUNS && !input->request.raw_streams.count) {
		input->request.path = argv[optind + side];
	} else if (argc == optind && input->request.raw_streams.count == NR_RUNS) {
		input->request.raw_streams.items[0] = input->request.raw_streams.items[side];
		input->request.raw_streams.count = 1;
	} else {
		usage_error("name two captures, or two raw streams");
	}
}

static int check_extent(const struct diff *diff)
{
	const struct run *runs = diff->runs;
	const struct diff_options *options = runs->options;

	if (options->from && !runs[0].started && !runs[1].started)
		return fail("neither run calls '%s'; 'spt report' lists the functions that ran",
			    options->from);
	if (!diff->nr_threads)
		return fail("nothing is left to compare%s",
			    options->system ? "" : "; --system adds the C library and the kernel");
	return 0;
}

static void sum_up(const struct diff *diff)
{
	static const char *const verdicts[] = {
		[VERDICT_EQUAL] = "no difference",
		[VERDICT_DIFFERENT] = "the runs differ",
		[VERDICT_UNKNOWN] = "cannot tell: the runs differ only after a gap",
	};
	const struct run *runs = diff->runs;
	enum verdict verdict = diff_verdict(diff);
	bool gaps = runs[0].timeline.gaps.count || runs[1].timeline.gaps.count;

	notice("%s%s; %llu equal branch%s in %llu thread%s", verdicts[verdict],
	       gaps && verdict == VERDICT_EQUAL ? " outside the gaps" : "", diff->nr_branches,
	       diff->nr_branches == 1 ? "" : "es", diff->nr_threads, plural(diff->nr_threads));
	for (int i = 0; i < NR_RUNS; i++)
		notice("%s: compared %llu of %llu instructions", runs[i].name,
		       diff->instructions[i], runs[i].timeline.totals.instructions);
}

static int show_diff(struct run *runs, bool json)
{
	struct diff diff = { .runs = runs };
	int status = EXIT_TROUBLE;

	if (!compare_runs(&diff) && !check_extent(&diff)) {
		terminal_use_colour();
		if (diff_verdict(&diff) != VERDICT_EQUAL)
			terminal_use_pager();
		terminal_begin_results();
		(json ? diff_print_json : diff_print)(&diff);
		output_flush();
		if (fflush(stdout))
			die("cannot write to standard output: %m");
		sum_up(&diff);
		status = diff_verdict(&diff);
	}
	diff_free(&diff);
	return status;
}

static int compare_inputs(struct request *request)
{
	struct run runs[NR_RUNS] = {};
	bool decoded = true, whole = true;
	int status;

	for (int i = 0; i < NR_RUNS; i++) {
		struct input *input = &request->inputs[i];

		run_init(&runs[i], input->name, &request->options, &input->trace,
			 &input->selection);
		input_decode(input, &runs[i].stacks.view, &runs[i].timeline);
		whole &= input_conclude_timeline(input, &runs[i].timeline) == EXIT_SUCCESS;
		decoded &= runs[i].timeline.totals.instructions > 0;
	}
	status = decoded ? show_diff(runs, request->inputs->json) : EXIT_TROUBLE;
	for (int i = 0; i < NR_RUNS; i++)
		run_free(&runs[i]);
	return whole ? status : EXIT_TROUBLE;
}

static int run_diff(int argc, char **argv)
{
	struct request request = {};
	int status = EXIT_TROUBLE;

	give_up_status = EXIT_TROUBLE;
	for (int i = 0; i < NR_RUNS; i++)
		parse(&request, i, argc, argv);
	if (!input_open(&request.inputs[0]) && !input_open(&request.inputs[1]))
		status = compare_inputs(&request);
	for (int i = 0; i < NR_RUNS; i++)
		input_free(&request.inputs[i]);
	vec_free(&request.options.ignored);
	return status;
}

const struct command diff_command = {
	.name = "diff",
	.summary = "show where two runs part",
	.help = "Usage: spt diff [OPTION]... CAPTURE CAPTURE\n"
		"Show the first branch at which each thread of two runs differs, then the\n"
		"functions whose counts differ. Load addresses, interrupts, signal handlers and\n"
		"scheduling make no difference. Exit with 0 if the runs are equal, 1 if they\n"
		"differ, and 2 on trouble, or if they differ only after a gap.\n"
		"\n"
		"  --from NAME          start at the first call of this function\n"
		"  --ignore NAME        leave out this function and all that it calls; repeatable\n"
		"  --system             also look inside the C library and the kernel\n"
		"  --json               one JSON object a line\n" FULL_NAMES_HELP FILTER_HELP
			INPUT_HELP "\n"
		"Examples:\n"
		"  spt diff good.data bad.data\n"
		"  spt diff --from handle_request --ignore 'hash_*' good.data bad.data\n"
		"  spt diff --elf firmware.elf --pt good.pt --pt bad.pt\n",
	.run = run_diff,
};

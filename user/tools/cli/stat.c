// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/cli/input.h"
#include "lib/merge/samples.h"
#include "tools/views/views.h"

/* A perf.data may have samples, a trace, or both. */
static int conclude(const struct input *input, const struct timeline *timeline)
{
	const struct trace *trace = &input->trace;
	u64 nr_samples = samples_run(trace, &input->selection, false, NULL, NULL);

	if (trace->capture.samples)
		show_sample_stat(trace->capture.samples, nr_samples);
	if (is_sampled(trace))
		return input_conclude_samples(input, nr_samples);
	if (nr_samples)
		return input_conclude(input, &timeline->gaps, timeline->totals.bytes, true);
	return input_conclude_timeline(input, timeline);
}

static int run_stat(int argc, char **argv)
{
	__cleanup(input_free) struct input input;
	struct timeline timeline;
	int status;

	input_init(&input);
	input_parse(&input, argc, argv, NULL);
	if (input_open(&input))
		return EXIT_FAILURE;

	input_decode(&input, NULL, &timeline);
	show_stat(&timeline, &(struct view_options){ .raw_ticks = input.raw_ticks });
	status = conclude(&input, &timeline);
	timeline_free(&timeline);
	return status;
}

const struct command stat_command = {
	.name = "stat",
	.summary = "count the instructions and gaps of a trace, or samples",
	.help = "Usage: spt stat [OPTION]... [CAPTURE]\n"
		"Decode the whole trace, and print its totals as 'name value' lines.\n"
		"\n" FILTER_HELP INPUT_HELP "\n"
		"Examples:\n"
		"  spt stat\n"
		"  spt stat --strict --time ,10ms startup.data\n",
	.run = run_stat,
};

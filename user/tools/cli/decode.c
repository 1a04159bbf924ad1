// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/terminal.h"
#include "tools/cli/input.h"
#include "tools/views/samples.h"
#include "tools/views/views.h"

static typeof(calls_view) *const views[] = { calls_view, branches_view, insns_view, ips_view };

struct decode_arguments {
	enum listing_kind kind;
	bool samples; /* and not the trace beside them */
	struct view_options view;
	u64 last;
};

static struct view *create_view(struct input *input, const struct decode_arguments *arguments)
{
	struct last_request request = { views[arguments->kind], arguments->view, arguments->kind,
					.count = arguments->last };

	if (!arguments->last)
		return request.create(&arguments->view);
	/* --strict must see the gaps of the whole trace, so it cannot decode only the end. */
	if (!input->strict)
		select_tail(&input->trace, &request, &input->selection);
	request.takes_path_refs = input->selection.tail_size && !input->selection.skips_to_tail;
	return last_view(&request);
}

static int decode_to_json(struct input *input, const struct decode_arguments *arguments)
{
	struct iter *iter;
	int status;

	if (arguments->samples)
		return input_conclude_samples(
			input,
			show_sample_events(&input->trace, &input->selection, &arguments->view));
	iter = iter_new(&input->trace, &(struct iter_options){
					       .kinds = event_kinds(arguments->kind),
					       .selection = &input->selection,
					       .nr_threads = input->nr_threads,
					       .raw_ticks = input->raw_ticks,
					       .only_forwards = true,
				       });
	status = show_events(iter, arguments->kind, &arguments->view);
	iter->timeline.totals.instructions = iter->buffer.end.instructions;
	status = status ? EXIT_FAILURE : input_conclude_timeline(input, &iter->timeline);
	iter_free(iter);
	return status;
}

static int run_decode(int argc, char **argv)
{
	static const char *const words[] = { "calls", "branches", "insns", "ips", "samples", NULL };
	struct decode_arguments arguments = {};
	__cleanup(input_free) struct input input;
	__autofree struct view *view = NULL;
	struct timeline timeline;
	unsigned int shown = LIST_CALLS;
	struct command_option own[] = {
		{ "--show", .choice = &shown, .words = words },
		{ "--source", .flag = &arguments.view.source },
		{ "--last", .number = &arguments.last, .rule = "--last is at least 1" },
		{ "--cr3", .flag = &input.selection.page_tables },
		JSON_OPTION(&input),
		INLINE_OPTION(&input),
		FULL_NAMES_OPTION(&input),
		{},
	};

	input_init(&input);
	input_parse(&input, argc, argv, own);
	if (arguments.last && selects_some_calls(&input.selection))
		usage_error("--last does not go with --function or --depth");
	if (arguments.last && input.json)
		usage_error("--last does not go with --json; use --time");
	if (input_open(&input))
		return EXIT_FAILURE;
	arguments.kind = shown < ARRAY_SIZE(views) ? shown : LIST_CALLS;
	arguments.samples = shown == ARRAY_SIZE(views) || is_sampled(&input.trace);
	if (arguments.last && arguments.samples)
		usage_error("--last is for a trace, not for samples");
	arguments.view.raw_ticks = input.raw_ticks;
	/* Output without call frames shows inlined functions as part of the source location. */
	arguments.view.source |=
		input.shows_inlined &&
		(arguments.kind != LIST_CALLS || arguments.last || input.json || arguments.samples);
	if (input.json)
		return decode_to_json(&input, &arguments);
	terminal_use_colour();
	/* With --last the final lines matter most, and a pager would start at the top. */
	if (!arguments.last)
		terminal_use_pager();
	if (arguments.samples)
		return input_conclude_samples(&input,
					      show_samples(&input.trace, &input.selection,
							   arguments.kind, &arguments.view));
	if (has_samples(&input.trace))
		notice("%s also has %llu sample%s; see --show=samples", input.name,
		       input.trace.capture.samples->count,
		       plural(input.trace.capture.samples->count));
	view = create_view(&input, &arguments);
	input_decode(&input, view, &timeline);
	return input_finish(&input, &timeline, 0);
}

const struct command decode_command = {
	.name = "decode",
	.summary = "show the calls, branches or instructions of a trace",
	.help = "Usage: spt decode [OPTION]... [CAPTURE]\n"
		"Show what ran, in the order of time.\n"
		"\n"
		"  --show=calls         an indented call trace (the default)\n"
		"  --show=branches      each branch that was taken\n"
		"  --show=insns         each instruction, disassembled\n"
		"  --show=ips           each instruction's address in hex, for scripts\n"
		"  --show=samples       a perf.data's samples, with their call chains (the default\n"
		"                       if it has no trace; branches then shows branch stacks)\n"
		"  --last N             only each CPU's last N calls, branches or instructions,\n"
		"                       up to the trigger, or the crash and its backtrace\n"
		"  --cr3                mark each change of the page table\n"
		"  --json               one object a line for each event, for scripts\n"
		"  --source             add file, line and inlined functions\n" INLINE_HELP
			FULL_NAMES_HELP FILTER_HELP INPUT_HELP "\n"
		"Examples:\n"
		"  spt decode --function main --depth 3\n"
		"  spt decode --show=insns --time 1.2ms,1.3ms slow.data\n"
		"  spt decode --log console.txt --last 50\n"
		"  spt decode --pt firmware.pt --elf firmware.elf\n",
	.run = run_decode,
};

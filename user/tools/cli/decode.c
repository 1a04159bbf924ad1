// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <strings.h>

#include "console/terminal.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/cli/input.h"
#include "tools/views/events.h"
#include "tools/views/last-tail.h"

static const struct view_kind {
	const char *name;
	struct view *(*create)(const struct view_options *options);
	enum sample_detail of_samples;
	enum listing_unit unit;
	enum event_detail of_events;
} view_kinds[] = {
	{ "calls", calls_view, SAMPLE_CHAINS, UNIT_CALL, EVENTS_CALLS },
	{ "branches", branches_view, SAMPLE_BRANCHES, UNIT_BRANCH, EVENTS_BRANCHES },
	{ "insns", insns_view, SAMPLE_CHAINS, UNIT_INSTRUCTION, EVENTS_INSTRUCTIONS },
	{ "ips", ips_view, SAMPLE_IPS, UNIT_INSTRUCTION, EVENTS_ADDRESSES },
	{ "samples", NULL, SAMPLE_CHAINS, UNIT_CALL, EVENTS_CALLS },
};

enum {
	OPTION_SHOW = COMMAND_OPTION,
	OPTION_JSON,
	OPTION_SOURCE,
	OPTION_LAST,
	OPTION_CR3,
};

struct decode_arguments {
	const struct view_kind *kind;
	struct view_options view;
	u64 last;
	bool cr3;
	bool json;
};

static int choose_view(const struct view_kind **kind)
{
	for (*kind = view_kinds; *kind < view_kinds + ARRAY_SIZE(view_kinds); ++*kind)
		if (!strcasecmp((*kind)->name, optarg))
			return INPUT_OK;
	return usage_error(&decode_command,
			   "--show takes calls, branches, insns, ips or samples, not '%s'", optarg);
}

static int take_option(int option, void *state)
{
	struct decode_arguments *arguments = state;

	if (option == OPTION_SHOW)
		return choose_view(&arguments->kind);
	if (option == OPTION_JSON)
		arguments->json = true;
	else if (option == OPTION_SOURCE)
		arguments->view.source = true;
	else if (option == OPTION_CR3)
		arguments->cr3 = true;
	else if (!parse_u64(optarg, 10, &arguments->last) || !arguments->last)
		return usage_error(&decode_command, "--last is at least 1, not '%s'", optarg);
	return INPUT_OK;
}

static struct view *create_view(struct input *input, const struct decode_arguments *arguments)
{
	const struct view_kind *kind = arguments->kind;
	struct last_request request = { kind->create, arguments->view, kind->unit,
					.count = arguments->last };

	if (!arguments->last)
		return kind->create(&arguments->view);
	/* --strict must see the gaps of the whole trace, so it cannot decode only the end. */
	if (!input->strict)
		select_tail(&input->trace, &request, &input->selection);
	request.takes_path_refs = input->selection.tail_size && !input->selection.skips_to_tail;
	return last_view(&request);
}

static int decode_to_json(struct input *input, const struct decode_arguments *arguments)
{
	enum event_detail detail = arguments->kind->of_events;
	struct iter *iter;
	int status;

	if (!arguments->kind->create || is_sampled(&input->trace))
		return input_conclude_samples(
			input,
			show_sample_events(&input->trace, &input->selection, &arguments->view));
	iter = iter_new(&input->trace, &(struct iter_options){
					       .kinds = event_kinds(detail),
					       .selection = &input->selection,
					       .nr_threads = input->nr_threads,
					       .raw_ticks = input->raw_ticks,
					       .only_forwards = true,
				       });
	status = show_events(iter, detail, &arguments->view);
	iter->timeline.totals.instructions = iter->buffer.end.instructions;
	status = status ? EXIT_FAILURE : input_conclude_timeline(input, &iter->timeline);
	iter_free(iter);
	return status;
}

static int run_decode(int argc, char **argv)
{
	static const struct option options[] = {
		{ "show", required_argument, NULL, OPTION_SHOW },
		{ "json", no_argument, NULL, OPTION_JSON },
		{ "source", no_argument, NULL, OPTION_SOURCE },
		{ "last", required_argument, NULL, OPTION_LAST },
		INLINE_OPTION,
		FULL_NAMES_OPTION,
		{ "cr3", no_argument, NULL, OPTION_CR3 },
		FILTER_OPTIONS,
		INPUT_OPTIONS,
		{},
	};
	struct decode_arguments arguments = { .kind = view_kinds };
	__cleanup(input_free) struct input input;
	__autofree struct view *view = NULL;
	struct timeline timeline;
	int status;

	input_init(&input, &decode_command);
	status = input_parse(&input, argc, argv, options, take_option, &arguments);
	if (status == INPUT_OK && arguments.last && selects_some_calls(&input.selection))
		return usage_error(&decode_command,
				   "--last does not go with --function or --depth");
	symbol_names_shorten(!input.full_names && !arguments.json);
	if (status == INPUT_OK && arguments.last && arguments.json)
		return usage_error(&decode_command, "--last does not go with --json; use --time");
	if (status == INPUT_OK)
		status = input_open(&input);
	if (status != INPUT_OK)
		return status;

	if (arguments.last && (!arguments.kind->create || is_sampled(&input.trace)))
		return usage_error(&decode_command, "--last is for a trace, not for samples");
	arguments.view.raw_ticks = input.raw_ticks;
	/* Output without call frames shows inlined functions as part of the source location. */
	arguments.view.source |=
		input.shows_inlined && (arguments.kind != view_kinds || arguments.last ||
					arguments.json || is_sampled(&input.trace));
	input.selection.page_tables = arguments.cr3;
	if (arguments.json)
		return decode_to_json(&input, &arguments);
	terminal_use_colour();
	/* With --last the final lines matter most, and a pager would start at the top. */
	if (!arguments.last)
		terminal_use_pager();
	if (!arguments.kind->create || is_sampled(&input.trace))
		return input_conclude_samples(&input, show_samples(&input.trace, &input.selection,
								   arguments.kind->of_samples,
								   &arguments.view));
	if (has_samples(&input.trace))
		notice("%s also has %llu sample%s; see --show=samples", input.name,
		       input.trace.capture.samples->count,
		       plural(input.trace.capture.samples->count));
	view = create_view(&input, &arguments);
	input_decode(&input, view, &timeline);
	status = input_conclude_timeline(&input, &timeline);
	timeline_free(&timeline);
	return status;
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

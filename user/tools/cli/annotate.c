// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/terminal.h"
#include "lib/merge/samples.h"
#include "tools/cli/input.h"
#include "tools/views/annotation.h"

struct annotate_options {
	const char *function;
	const char *source_folder;
	enum {
		SHOW_BOTH,
		SHOW_SOURCE,
		SHOW_INSTRUCTIONS
	} show;
};

static int show_all(const struct annotation_style *style, const struct annotations *found,
		    const struct annotate_options *options, bool json)
{
	bool has_lines = false;

	vec_for_each(annotation, &found->list)
		has_lines |= annotation->lines.count > 0;
	if (!has_lines && options->show == SHOW_SOURCE)
		return fail("'%s' has no lines; " NO_LINES_REMEDY ", or give --show=insns",
			    options->function);
	if (!has_lines && style->shows_source && !style->profile->source.lines.has_explained)
		notice("'%s' has no lines; for its source, " NO_LINES_REMEDY, options->function);
	terminal_use_colour();
	terminal_use_pager();
	terminal_begin_results();
	if (!json)
		show_basis(style->profile->counts.stacks.timeline, style->unit);
	vec_for_each(annotation, &found->list)
		(json ? show_annotation_json : show_annotation)(style, annotation);
	fflush(stdout);
	return 0;
}

static int annotate(const struct input *input, struct code_profile *profile,
		    const struct annotate_options *options)
{
	struct source_texts texts = { .folder = options->source_folder };
	const struct annotation_style style = {
		.profile = profile,
		.texts = &texts,
		.trace = &input->trace,
		.unit = time_unit(&input->trace, input->raw_ticks),
		.shows_source = options->show != SHOW_INSTRUCTIONS,
		.shows_instructions = options->show != SHOW_SOURCE,
	};
	struct selection names = {};
	struct annotations found;
	int error = -1;

	*vec_push(&names.functions) = options->function;
	code_profile_settle(profile);
	found = annotate_named(profile, &names, &texts);
	profile->counts.stacks.functions.inlined = &profile->source;
	if (found.list.count)
		error = show_all(&style, &found, options, input->json);
	else
		functions_suggest(&profile->counts.stacks.functions, options->function);
	vec_free_each(&found.list, annotation, annotation_free(annotation));
	selection_free(&names);
	source_texts_free(&texts);
	return error;
}

static int annotate_trace(struct input *input, const struct annotate_options *options)
{
	struct code_profile profile;
	struct timeline timeline;
	int error = 0;

	if (is_sampled(&input->trace))
		return command_error("%s has no trace; for its samples, use 'spt report --by line'",
				     input->name);
	input_decode(input, code_profile_init(&profile, &input->selection), &timeline);
	if (timeline.totals.instructions)
		error = annotate(input, &profile, options);
	code_profile_free(&profile);
	return input_finish(input, &timeline, error);
}

static int run_annotate(int argc, char **argv)
{
	static const char *const parts[] = { "both", "source", "insns", NULL };
	__cleanup(input_free) struct input input;
	struct annotate_options options = {};
	struct command_option own[] = {
		{ "--show", .choice = &options.show, .words = parts },
		{ SOURCE_DIR_OPTION(&options.source_folder) },
		JSON_OPTION(&input),
		FULL_NAMES_OPTION(&input),
		{},
	};

	input_init(&input);
	input.first_operand = &options.function;
	input_parse(&input, argc, argv, own);
	if (!options.function)
		usage_error("name a function, as in 'spt annotate main'");
	return input_open(&input) ? EXIT_FAILURE : annotate_trace(&input, &options);
}

const struct command annotate_command = {
	.name = "annotate",
	.summary = "show a function's source and instructions, with exact counts",
	.help = "Usage: spt annotate [OPTION]... FUNCTION [CAPTURE]\n"
		"Show how often each line and instruction of a function ran, and for how long;\n"
		"how often each branch was taken; and where its calls and indirect jumps went.\n"
		"\n"
		"  --show WHAT          source, insns or both (the default)\n"
		"  --source-dir DIR     look for the sources there first\n"
		"  --json               one JSON object a function, line and instruction\n" FULL_NAMES_HELP
			FILTER_HELP INPUT_HELP "\n"
		"Examples:\n"
		"  spt annotate parse\n"
		"  spt annotate --show=insns --function handle_request memcpy slow.data\n",
	.run = run_annotate,
};

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The profile of samples: a table for each event. */
#include "console/terminal.h"
#include "lib/base/text.h"
#include "tools/analysis/sample-profile.h"
#include "tools/views/profile-table.h"
#include "tools/views/samples.h"

static void make_profile(struct profile *profile, struct call_tree *tree,
			 const struct report_options *options)
{
	struct group_profile groups = report_groups(options, profile);

	profile->whole = tree->root.total;
	if (options->kind != REPORT_THREADS && options->kind != REPORT_TREE)
		group_profile_add_tree(&groups, tree);
	if (options->kind == REPORT_LINES)
		sample_profile_set_lines(profile);
	report_cut_tree(profile, tree, options);
	group_profile_free(&groups);
}

static double percent(const struct profile *profile, struct cost cost)
{
	return 100 * (double)cost_period(cost) / (double)(cost_period(profile->whole) ?: 1);
}

static void show_text(const struct profile *profile, size_t count, const char *event,
		      const struct report_options *options)
{
	u64 samples = cost_samples(profile->whole);

	printf("# %s sample%s of %s, which stand for %s events\n", count_figure(samples).text,
	       plural(samples), event, count_figure(cost_period(profile->whole)).text);
	printf("%s#  SELF   TOTAL  SELF SAMPLES TOTAL SAMPLES  %s%s\n", colour(COLOUR_BOLD),
	       report_subject(options->kind), colour(COLOUR_NONE));
	for (const struct profile_row *row = profile->rows.items; count--; row++) {
		printf("%6.2f%% %6.2f%% %13s %13s  ", percent(profile, row->self),
		       percent(profile, row->total), count_figure(cost_samples(row->self)).text,
		       count_figure(cost_samples(row->total)).text);
		show_row_subject(row);
	}
	if (options->top && options->top < profile->rows.count)
		printf("# and %s more\n", count_figure(profile->rows.count - options->top).text);
	fflush(stdout);
}

/* Members that need a trace, such as the number of calls, are null. */
static void show_json(const struct profile_row *row, const char *event, bool is_tree)
{
	json_t *object = row_subject_json(row);
	json_t *figures = json_pack("{s:o, s:I, s:I, s:I, s:I, s:n, s:n, s:n}", "event",
				    json_text(event), "self_samples", cost_samples(row->self),
				    "total_samples", cost_samples(row->total), "self_period",
				    cost_period(row->self), "total_period", cost_period(row->total),
				    "calls", "self_instructions", "total_instructions");

	if (is_tree)
		json_object_set_new(object, "depth", json_integer(row->depth));
	json_object_update_new(object, figures);
	json_line(object);
}

static void show_event(struct call_tree *tree, const char *event,
		       const struct report_options *options)
{
	struct profile profile = {};
	size_t count;

	make_profile(&profile, tree, options);
	count = min((u64)profile.rows.count, options->top ?: U64_MAX);
	for (size_t i = 0; options->json && i < count; i++)
		show_json(&profile.rows.items[i], event, options->kind == REPORT_TREE);
	if (!options->json)
		show_text(&profile, count, event, options);
	vec_free(&profile.rows);
}

int show_sample_report(const struct trace *trace, const struct selection *selection,
		       const struct report_options *options, u64 *nr_selected)
{
	const struct samples *samples = trace->capture.samples;
	struct sample_profile profile = {
		.by_thread = options->kind == REPORT_THREADS,
		.by_line = options->kind == REPORT_LINES,
	};
	int error;

	*nr_selected = samples_run(trace, selection, false, sample_profile_add, &profile);
	error = *nr_selected ? report_check_subjects(&profile.functions, options) : 0;
	for (size_t i = 0; !error && i < profile.trees.count; i++)
		if (profile.trees.items[i])
			show_event(profile.trees.items[i], samples->events.items[i].name, options);
	sample_profile_free(&profile);
	return error;
}

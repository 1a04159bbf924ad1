// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/message.h"
#include "tools/analysis/inlined-stacks.h"
#include "tools/views/latency.h"
#include "tools/views/profile-table.h"
#include "tools/views/report.h"
#include "tools/views/views.h"

/* Up to one part in so many of the code may go without a function, in the report by line. */
#define NEGLIGIBLE 100

static struct report *from_stacks(struct stacks *stacks)
{
	return container_of(stacks, struct report, counts.stacks);
}

static bool has_groups(enum report_kind kind)
{
	return kind == REPORT_LIBRARIES || kind == REPORT_CALLERS || kind == REPORT_CALLEES;
}

static void enter(struct stacks *stacks, struct call_stack *stack)
{
	group_profile_enter(&from_stacks(stacks)->groups, stack->index, top_frame(stack),
			    stack_depth(stack));
}

static void enter_by_thread(struct stacks *stacks, struct call_stack *stack)
{
	thread_profile_enter(&from_stacks(stacks)->threads, stack);
}

static void switch_by_thread(struct stacks *stacks, struct call_stack *from, struct call_stack *to)
{
	thread_profile_switch(&from_stacks(stacks)->threads, from, to);
}

static void leave(struct stacks *stacks, struct call_stack *stack, bool returned)
{
	const struct function *function = top_frame(stack)->function;
	struct report *report = from_stacks(stacks);

	if (function->wanted && report->hot_paths.counts != PATHS_LIKELY)
		latency_add(vec_slot(&report->latencies, function->id), stack, returned);
	if (report->options->kind == REPORT_TREE)
		hot_paths_leave(&report->hot_paths, stack);
	else if (has_groups(report->options->kind))
		group_profile_leave(&report->groups, stack->index, top_cost(stack));
	else if (report->options->kind == REPORT_THREADS)
		thread_profile_leave(&report->threads, stack);
	else if (report->options->kind == REPORT_LINES)
		block_counts_leave(stacks, stack, returned);
}

static void begin_counting_inlined(struct stacks *stacks, const struct timeline *timeline)
{
	struct report *report = from_stacks(stacks);

	report->inlined = (struct inlined_totals){
		.counts = &report->counts,
		.blocks = { .code = &report->source, .graph = &timeline->flow.graph },
	};
	report->counts.inlined = &report->inlined;
}

bool report_counts_inlined(const struct report_options *options, const struct selection *selection)
{
	return options->shows_inlined && options->kind == REPORT_FUNCTIONS &&
	       !selects_some_calls(selection);
}

struct group_profile report_groups(const struct report_options *options, struct profile *profile)
{
	static const u8 by[REPORT_CALLEES + 1] = { [REPORT_LIBRARIES] = GROUP_BY_LIBRARY,
						   [REPORT_CALLERS] = GROUP_BY_CALLER,
						   [REPORT_CALLEES] = GROUP_BY_CALLEE };

	return (struct group_profile){ by[options->kind], &options->subjects, .profile = profile };
}

/* The plain profile is the stacks' own work, and is quickest without a callback. */
struct view *report_init(struct report *report, const struct report_options *options,
			 const struct trace *trace, const struct selection *selection)
{
	bool is_plain = options->kind == REPORT_FUNCTIONS && !selection->functions.count;
	bool is_by_thread = options->kind == REPORT_THREADS;
	const struct stack_view ops = {
		.enter = has_groups(options->kind) ? enter :
			 is_by_thread		   ? enter_by_thread :
						     NULL,
		.switched = is_by_thread ? switch_by_thread : NULL,
		.leave = is_plain ? NULL : leave,
		.needs_only_costs = options->kind == REPORT_FUNCTIONS,
		.by_thread = true,
	};

	*report = (struct report){
		.functions = &report->counts.stacks.functions,
		.options = options,
		.threads.tree = &report->tree,
		.groups = report_groups(options, &report->profile),
	};
	if (report_counts_inlined(options, selection))
		return block_counts_init(&report->counts,
					 (struct stack_view){ .begin = begin_counting_inlined },
					 selection);
	if (options->kind == REPORT_LINES && flat_counts_suit(trace, selection))
		return flat_counts_init(&report->flat);
	if (options->kind == REPORT_LINES)
		return block_counts_init(
			&report->counts,
			(struct stack_view){ .leave = selection->functions.count ? leave : NULL },
			selection);
	stacks_init(&report->counts.stacks, &ops);
	if (options->kind == REPORT_TREE) {
		report->hot_paths = (struct hot_paths){ .stacks = &report->counts.stacks,
							.tree = &report->tree,
							.least_share = options->least_share,
							.by_time = is_by_time(options->order) };
		hot_paths_attach(&report->hot_paths);
	}
	return &report->counts.stacks.view;
}

void report_cut_tree(struct profile *profile, struct call_tree *tree,
		     const struct report_options *options)
{
	if (options->kind == REPORT_THREADS)
		profile_threads(profile, tree);
	if (options->kind == REPORT_TREE)
		profile_paths(profile, tree, options->order, options->least_share);
	else
		profile_sort(profile, options->order);
}

static void make_line_profile(struct report *report, const struct timeline *timeline)
{
	struct flat_counts *flat = &report->flat;
	struct block_counts *counts = &report->counts;
	bool names_inlined = report->options->shows_inlined;

	if (flat->timeline && flat->outside_functions <= flat->whole.instructions / NEGLIGIBLE) {
		report->functions = &flat->functions;
		report->profile.whole = flat->whole;
		profile_lines(&report->profile, report->functions, flat->all.items, flat->all.count,
			      &report->source, names_inlined);
		return;
	}
	/* Without symbols and unwind tables, only the stacks know which function runs. */
	if (flat->timeline) {
		flat_counts_free(flat);
		*flat = (struct flat_counts){};
		report->again =
			timeline_again(timeline, block_counts_init(counts, (struct stack_view){},
								   &timeline->selection));
		if (timeline_run(&report->again))
			give_up();
		report->profile.whole = counts->stacks.selected;
	}
	profile_lines(&report->profile, report->functions, counts->all.items + 1,
		      counts->all.count - 1, &report->source, names_inlined);
}

static void make_profile(struct report *report, const struct timeline *timeline)
{
	struct profile *profile = &report->profile;

	profile->whole = report->counts.stacks.selected;
	if (report->counts.inlined)
		profile_inlined(profile, &report->inlined);
	else if (report->options->kind == REPORT_FUNCTIONS)
		profile_functions(profile, report->functions);
	else if (report->options->kind == REPORT_LINES)
		make_line_profile(report, timeline);
	report_cut_tree(profile, &report->tree, report->options);
}

static struct latency *latency_of(struct report *report, const struct function *function)
{
	struct latency *latency;

	if (!function || !function->wanted)
		return NULL;
	/* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): no items means no capacity */
	latency = vec_slot(&report->latencies, function->id);
	latency_settle(latency);
	return latency;
}

static void show_json(struct report *report, const struct table_style *style,
		      const struct profile_row *row)
{
	const struct latency *latency = latency_of(report, row->origin);
	json_t *object = profile_row_json(style, row);

	if (latency)
		json_object_set_new(object, "latency",
				    latency_json(latency, style->trace, style->unit));
	json_line(object);
}

static void show_text(struct report *report, const struct table_style *style,
		      const struct profile *profile, size_t count)
{
	show_profile_heading(style);
	for (size_t i = 0; i < count; i++)
		show_profile_row(style, profile, &profile->rows.items[i]);
	if (count < profile->rows.count)
		printf("# and %s more\n", count_figure(profile->rows.count - count).text);
	vec_for_each(function, &report->functions->all)
		if (latency_of(report, *function))
			show_latency((*function)->name, latency_of(report, *function), style->trace,
				     style->unit);
	fflush(stdout);
}

int report_check_subjects(const struct functions *functions, const struct report_options *options)
{
	const struct selection *subjects = &options->subjects;

	if (!subjects->functions.count)
		return 0;
	vec_for_each(function, &functions->all)
		if (names_function(subjects, (*function)->name, (*function)->place.symbol))
			return 0;
	functions_suggest(functions, subjects->functions.items[0]);
	return -1;
}

const char *report_subject(enum report_kind kind)
{
	static const char *const subjects[] = {
		[REPORT_FUNCTIONS] = "FUNCTION", [REPORT_THREADS] = "THREAD",
		[REPORT_LIBRARIES] = "LIBRARY",	 [REPORT_LINES] = "LINE",
		[REPORT_TREE] = "PATH",		 [REPORT_CALLERS] = "CALLER",
		[REPORT_CALLEES] = "CALLEE",
	};

	return subjects[kind];
}

static void mention_no_inlined(const struct profile *profile, enum report_kind kind)
{
	vec_for_each(row, &profile->rows)
		if (row->inlined)
			return;
	if (kind == REPORT_FUNCTIONS || kind == REPORT_TREE)
		notice("--inline found no inlined functions; if there are some, " NO_LINES_REMEDY);
}

int report_show(struct report *report, const struct timeline *timeline)
{
	const struct report_options *options = report->options;
	const struct table_style style = {
		.trace = timeline->trace,
		.unit = time_unit(timeline->trace, options->raw_ticks),
		.order = options->order,
		.subject = report_subject(options->kind),
		.counted = options->kind == REPORT_LINES ? "RUNS" : "CALLS",
		.is_tree = options->kind == REPORT_TREE,
	};
	struct profile *profile = &report->profile;
	size_t count;

	if (report_check_subjects(report->functions, options))
		return -1;
	make_profile(report, timeline);
	count = min((u64)profile->rows.count, options->top ?: U64_MAX);
	for (size_t i = 0; options->json && i < count; i++)
		show_json(report, &style, &profile->rows.items[i]);
	if (!options->json) {
		show_basis(timeline, style.unit);
		show_text(report, &style, profile, count);
	}
	if (options->shows_inlined && !report->source.lines.has_explained)
		mention_no_inlined(profile, options->kind);
	mention_missing_symbols(report->functions);
	return 0;
}

void report_free(struct report *report)
{
	vec_for_each(latency, &report->latencies)
		latency_free(latency);
	vec_free(&report->latencies);
	vec_free(&report->profile.rows);
	thread_profile_free(&report->threads);
	group_profile_free(&report->groups);
	hot_paths_free(&report->hot_paths);
	call_tree_free(&report->tree);
	block_counts_free(&report->counts);
	flat_counts_free(&report->flat);
	if (report->again.trace)
		timeline_free(&report->again);
	inlined_totals_free(&report->inlined);
	inlined_code_free(&report->source);
}

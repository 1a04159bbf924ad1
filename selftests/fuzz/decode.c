// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Counts a trace through the path cache, lists it in one view, and demands that the two agree. */
#include "fuzz.h"
#include "tools/views/explanation.h"
#include "tools/views/report.h"

#define CODE_ADDRESS 0x401000
#define CODE_SIZE    256

struct fuzz_input {
	u8 model;
	u8 view : 2;
	u8 without_ratios : 1;
	u8 in_order : 1;
	u8 filtered : 1;
	u8 twice : 1;
	u8 seeks : 1;
	u8 sums_up : 1; /* in a report or an explanation too */
	u8 diagnosis;	/* 'D' asks for it */
	u8 code[CODE_SIZE];
	u8 trace[];
};

static void configure(struct stream *stream, const struct fuzz_input *input)
{
	stream->info.pt.in_order = input->in_order;
	if (input->filtered)
		*vec_push(&stream->filters) =
			(struct address_filter){ .first = CODE_ADDRESS,
						 .last = CODE_ADDRESS + FUNCTION_SIZE };
	if (input->without_ratios)
		return;
	stream->info.pt.mtc_freq = input->model % 16;
	stream->info.pt.tsc_ratio_ebx = 308;
	stream->info.pt.tsc_ratio_eax = 2;
	stream->info.pt.nom_freq = 37;
}

/* Returns the instructions that its functions or lines have cost. */
static u64 run_report(struct timeline *timeline, enum report_kind kind)
{
	const struct report_options options = { .kind = kind };
	struct report report;
	u64 sum = 0;

	timeline->view = report_init(&report, &options, timeline->trace, &timeline->selection);
	timeline_run(timeline);
	if (timeline->totals.instructions)
		report_show(&report, timeline);
	if (kind == REPORT_LINES)
		vec_for_each(row, &report.profile.rows)
			sum += row->self.instructions;
	else
		vec_for_each(function, &report.functions->all)
			sum += (*function)->self.instructions;
	report_free(&report);
	return sum;
}

static void run_explanation(struct timeline *timeline)
{
	enum unit unit = time_unit(timeline->trace, false);
	const struct slow_calls_request request = { unit != UNIT_INSTRUCTIONS, .limit = 4 };
	struct slow_calls calls;

	*vec_push(&timeline->selection.functions) = "[fg]";
	timeline->view = slow_calls_init(&calls, &request);
	timeline_run(timeline);
	if (calls.latency.time.count)
		show_explanation(&calls, "f", unit, false);
	slow_calls_free(&calls);
	selection_free(&timeline->selection);
}

static void sum_up(const struct trace *trace, unsigned int view, u64 from)
{
	static const enum report_kind kinds[] = { REPORT_FUNCTIONS, REPORT_TREE, REPORT_LINES };
	struct timeline timeline = {
		.trace = trace,
		.selection = { .from = from, .to = U64_MAX },
		.nr_threads = 1,
	};

	if (view == ARRAY_SIZE(kinds))
		run_explanation(&timeline);
	else if (run_report(&timeline, kinds[view]) != timeline.totals.instructions)
		abort();
	timeline_free(&timeline);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static typeof(calls_view) *const views[] = { calls_view, branches_view, insns_view,
						     ips_view };
	const struct fuzz_input *input = (const struct fuzz_input *)data;
	struct outcome counted, listed;
	struct trace trace;
	u64 from;

	if (size < sizeof(*input))
		return 0;
	trace_init(&trace);
	for (int i = 0; i <= input->twice; i++)
		configure(add_stream(&trace, input->model, input->trace, size - sizeof(*input)),
			  input);
	add_code(&trace.image, input->code, CODE_SIZE, CODE_ADDRESS);
	if (trace_prepare(&trace))
		abort();

	from = input->seeks ? trace.origin + input->model : 0;
	wants_diagnosis = input->diagnosis == 'D';
	counted = run_view(&trace, NULL, from);
	wants_diagnosis = false;
	listed = run_view(&trace, views[input->view](&(struct view_options){}), from);
	/* A damaged time may fall on either side of a selection. */
	assert(input->seeks || !memcmp(&counted, &listed, sizeof(counted)));
	if (input->sums_up)
		sum_up(&trace, input->view, from);
	free_borrowed_trace(&trace);
	return 0;
}

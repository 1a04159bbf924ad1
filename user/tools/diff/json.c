// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A comparison for scripts: one object a line, told apart by their "type". */
#include "console/json.h"
#include "tools/diff/describe.h"

static json_t *location_json(const struct source_place *location)
{
	if (!location->function)
		return json_null();
	return json_pack("{s:o, s:o, s:o, s:o, s:o}", "function", json_text(location->function),
			 "file", json_text(location->file), "line",
			 location->file ? json_integer(location->line) : json_null(), "library",
			 json_text(location->code ? location->code->path : NULL), "offset",
			 location->code ? json_integer((json_int_t)location->offset) : json_null());
}

static json_t *side_json(struct source_lines *lines, struct run *run,
			 const struct position *position)
{
	struct description description;
	const struct thread *thread;
	json_t *stack, *own;

	if (!position->thread_log)
		return json_null();
	thread = position->thread_log->first.thread;
	description = describe_position(lines, run, position);
	stack = json_array();
	vec_for_each(location, &description.stack)
		json_array_append_new(stack, location_json(location));
	own = own_frame(&description) ? location_json(own_frame(&description)) : json_null();
	vec_free(&description.stack);
	return json_pack("{s:I, s:I, s:o, s:o, s:s, s:o, s:o, s:o}", "pid", thread->pid, "tid",
			 thread->tid, "comm", json_text(thread->comm), "time_nanoseconds",
			 description.timed ? json_integer((json_int_t)description.nanoseconds) :
					     json_null(),
			 "action", description.action, "target", location_json(&description.target),
			 "stack", stack, "own_frame", own);
}

static json_t *counts_json(const struct function_counts *counts, int side)
{
	return json_pack("{s:I, s:I}", "calls", counts->calls[side], "self_instructions",
			 counts->instructions[side]);
}

static json_t *run_json(const struct diff *diff, int side)
{
	const struct timeline *timeline = &diff->runs[side].timeline;

	return json_pack("{s:o, s:I, s:I, s:I, s:f}", "capture", json_text(diff->runs[side].name),
			 "instructions", timeline->totals.instructions, "compared_instructions",
			 diff->instructions[side], "gaps", timeline->gaps.count, "decoded_percent",
			 (double)gap_log_tenths(&timeline->gaps, timeline->totals.bytes) / 10);
}

void diff_print_json(const struct diff *diff)
{
	static const char *const verdicts[] = {
		[VERDICT_EQUAL] = "equal",
		[VERDICT_DIFFERENT] = "different",
		[VERDICT_UNKNOWN] = "unknown",
	};
	struct run *runs = diff->runs;
	struct source_lines lines = {};

	vec_for_each(divergence, &diff->divergences)
		json_line(json_pack("{s:s, s:I, s:b, s:o, s:o}", "type", "parting",
				    "equal_branches", divergence->nr_equal, "after_gap",
				    divergence->after_gap, "a",
				    side_json(&lines, &runs[0], &divergence->sides[0]), "b",
				    side_json(&lines, &runs[1], &divergence->sides[1])));
	vec_for_each(counts, &diff->functions)
		json_line(json_pack("{s:s, s:o, s:o, s:o}", "type", "function", "function",
				    json_text(counts->name), "a", counts_json(counts, 0), "b",
				    counts_json(counts, 1)));
	json_line(json_pack("{s:s, s:s, s:I, s:I, s:o, s:o}", "type", "summary", "verdict",
			    verdicts[diff_verdict(diff)], "threads", diff->nr_threads,
			    "equal_branches", diff->nr_branches, "a", run_json(diff, 0), "b",
			    run_json(diff, 1)));
	source_lines_free(&lines);
}

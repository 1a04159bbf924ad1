// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/flow/moves.h"
#include "lib/flow/path-log.h"
#include "lib/flow/paths.h"

struct flow_batch *path_log_draft(struct flow_worker *worker, u32 interval)
{
	struct flow_batch *draft;

	/* Allocate for all intervals at once, since other lanes hold pointers into the array. */
	vec_slot(&worker->drafts, worker->intervals.count);
	draft = &worker->drafts.items[interval];
	draft->steps.count = draft->events.count = 0;
	return draft;
}

u32 *path_log_list(struct flow_batch *draft, struct flow_batch *batch, struct path_ref_range range,
		   u32 next)
{
	range.end = batch->lanes[range.lane].log.count;
	if (range.first == range.end)
		return NULL;
	*vec_push(&batch->lanes[range.lane].log) = make_last_entry(next);
	append_event(draft, FLOW_PATH_REFS)->path_refs = range;
	return vec_last(&batch->lanes[range.lane].log);
}

void path_log_join(struct flow_worker *worker, struct flow_batch *batch)
{
	for (u32 interval = 0; interval < worker->intervals.count; interval++) {
		const struct flow_batch *draft = &worker->drafts.items[interval];

		vec_for_each(event, &draft->events) {
			if (event->kind == FLOW_PATH_REFS) {
				struct path_ref_range *range = &event->path_refs;

				range->index = batch->nr_logged;
				batch->nr_logged += range->end + 1 - range->first;
			}
			*vec_push(&batch->events) = *event;
			vec_last(&batch->events)->step += batch->steps.count;
		}
		vec_for_each(step, &draft->steps)
			*vec_push(&batch->steps) = *step;
	}
}

static bool changes_while_running(const struct segment *segment, const struct context_range *range)
{
	const struct trace_event *trace_event = &segment->trace_events.items[range->trace_event];
	const struct control_event *control;

	if (is_target(trace_event))
		return true;
	control = &segment->controls.items[trace_event->control];
	return range->context.thread->tid != range[-1].context.thread->tid &&
	       control->kind != CONTROL_ENABLE && !control->disables &&
	       (control->kind != CONTROL_SYNC || control->has_ip);
}

bool path_log_needs_steps(const struct flow_worker *worker, u32 interval)
{
	const struct trace_event *trace_events = worker->segment.trace_events.items;
	const u32 margin = MAX_SWITCH_DISTANCE * BIT_WIDTH;
	u32 start = trace_events[worker->intervals.items[interval]].at;
	size_t first =
		vec_partition_point(&worker->context_ranges, item,
				    item->trace_event != U32_MAX &&
					    trace_events[item->trace_event].at + margin < start);

	for (const struct context_range *range = worker->context_ranges.items + max(first, 1UL);
	     range->trace_event <= closing_event(worker, interval); range++)
		if (changes_while_running(&worker->segment, range))
			return true;
	return false;
}

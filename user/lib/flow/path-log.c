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

bool path_log_is_possible(const struct flow_worker *worker)
{
	const struct context_range *context_ranges = worker->context_ranges.items;

	for (size_t i = 1; i + 1 < worker->context_ranges.count; i++)
		if (is_target(&worker->segment.trace_events.items[context_ranges[i].trace_event]))
			return false;
	return true;
}

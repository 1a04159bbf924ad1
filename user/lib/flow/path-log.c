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

static u32 last_entry(u32 next)
{
	return make_log_entry((size_t)next << PATH_BITS, false);
}

void path_log_list(struct flow_batch *draft, struct flow_batch *batch, struct path_ref_range range,
		   u32 next)
{
	range.end = batch->lanes[range.lane].log.count;
	if (range.first == range.end)
		return;
	*vec_push(&batch->lanes[range.lane].log) = last_entry(next);
	append_event(draft, FLOW_PATH_REFS)->path_refs = range;
}

/*
 * If a range of path references leads to code that changes, the version is known only once the
 * walker has run the next step. Store that version in the range's final entry.
 */
static void mend_last_entry(const struct graph *graph, struct flow_batch *batch,
			    const struct flow_batch *draft, const struct flow_event *event)
{
	u32 *last = &batch->lanes[event->path_refs.lane].log.items[event->path_refs.end];
	const struct block *next = &graph->blocks[logged_block(*last)], *version;

	if (!is_versioned(next) || event->step == draft->steps.count)
		return;
	version = &graph->blocks[draft->steps.items[event->step].block];
	if (version->origin != BLOCK_STEADY)
		*last = last_entry(version - graph->blocks);
}

void path_log_join(struct flow_worker *worker, struct flow_batch *batch)
{
	for (u32 interval = 0; interval < worker->intervals.count; interval++) {
		const struct flow_batch *draft = &worker->drafts.items[interval];

		vec_for_each(event, &draft->events) {
			if (event->kind == FLOW_PATH_REFS) {
				struct path_ref_range *range = &event->path_refs;

				mend_last_entry(&worker->flow->graph, batch, draft, event);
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

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/flow/memo.h"
#include "lib/flow/moves.h"
#include "lib/flow/strides.h"

struct flow_batch *strides_draft(struct flow_worker *worker, u32 interval)
{
	struct flow_batch *draft;

	/* All at once, so that none moves. */
	vec_slot(&worker->drafts, worker->intervals.count);
	draft = &worker->drafts.items[interval];
	draft->steps.count = draft->events.count = 0;
	return draft;
}

static u32 last_stride(u32 next)
{
	return make_stride((size_t)next << MEMO_BITS, false);
}

void strides_list(struct flow_batch *draft, struct flow_batch *batch, struct stride_range range,
		  u32 next)
{
	range.end = batch->lanes[range.lane].strides.count;
	if (range.first == range.end)
		return;
	*vec_push(&batch->lanes[range.lane].strides) = last_stride(next);
	append_event(draft, FLOW_STRIDES)->strides = range;
}

/* Only the walker that came after the strides knows which version of changing code they led to. */
static void mend_last_stride(const struct graph *graph, struct flow_batch *batch,
			     const struct flow_batch *draft, const struct flow_event *event)
{
	u32 *last = &batch->lanes[event->strides.lane].strides.items[event->strides.end];
	const struct block *next = &graph->blocks[stride_block(*last)], *version;

	if (!is_stand_in(next) || event->step == draft->steps.count)
		return;
	version = &graph->blocks[draft->steps.items[event->step].block];
	if (version->origin != BLOCK_STEADY)
		*last = last_stride(version - graph->blocks);
}

void strides_join(struct flow_worker *worker, struct flow_batch *batch)
{
	for (u32 interval = 0; interval < worker->intervals.count; interval++) {
		const struct flow_batch *draft = &worker->drafts.items[interval];

		vec_for_each(event, &draft->events) {
			if (event->kind == FLOW_STRIDES)
				mend_last_stride(&worker->flow->graph, batch, draft, event);
			*vec_push(&batch->events) = *event;
			vec_last(&batch->events)->step += batch->steps.count;
		}
		vec_for_each(step, &draft->steps)
			*vec_push(&batch->steps) = *step;
	}
}

bool strides_are_possible(const struct flow_worker *worker)
{
	const struct act *acts = worker->acts.items;

	for (size_t i = 1; i + 1 < worker->acts.count; i++)
		if (is_target(&worker->segment.cues.items[acts[i].cue]))
			return false;
	return true;
}

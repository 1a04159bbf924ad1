// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/flow/worker.h"

struct flow_worker *flow_worker_new(struct flow *flow)
{
	struct flow_worker *worker = xcalloc(1, sizeof(*worker));

	worker->flow = flow;
	return worker;
}

struct flow_worker *flow_trial_worker_new(struct flow *flow)
{
	struct flow_worker *worker = flow_worker_new(flow);

	worker->for_trials = true;
	return worker;
}

void flow_worker_free(struct flow_worker *worker)
{
	segment_free(&worker->segment);
	vec_free(&worker->context_ranges);
	vec_free(&worker->intervals);
	vec_free(&worker->has_gap);
	vec_for_each(draft, &worker->drafts)
		flow_batch_free(draft);
	vec_free(&worker->drafts);
	for (size_t i = 0; i < NR_LANES; i++)
		vec_free(&worker->returns[i].blocks);
	vec_free(&worker->trial_returns.blocks);
	vec_free(&worker->version_returns.blocks);
	free(worker);
}

static u64 time_of_trace_event(const struct flow_worker *worker, u32 trace_event)
{
	const struct segment *segment = &worker->segment;
	size_t earlier =
		vec_partition_point(&segment->timestamps, item, item->trace_event <= trace_event);

	if (!segment->timed || !earlier)
		return UNKNOWN_TIME;
	return stream_time(worker->chunk->span.stream,
			   segment->timestamps.items[earlier - 1].ticks);
}

static struct context find_context(const struct flow_worker *worker, u32 trace_event,
				   u64 page_table, struct owner owner)
{
	const struct stream_info *info = &worker->chunk->span.stream->info;
	const struct image *image = worker->flow->graph.image;
	struct context context = image_context(
		image,
		owner.tid ? &(struct stream_info){ .pid = info->pid, .tid = owner.tid } : info,
		page_table, owner.time ?: time_of_trace_event(worker, trace_event));

	if (owner.time)
		context.until = U64_MAX;
	if (owner.firmware)
		context.space = &image->firmware;
	return context;
}

/*
 * Opens a context range at @trace_event. Returns the trace event at which it ends, because its time
 * is over or another owner begins.
 */
static u32 begin_context_range(struct flow_worker *worker, u32 trace_event, u64 page_table)
{
	const struct stream *stream = worker->chunk->span.stream;
	const struct segment *segment = &worker->segment;
	size_t owners =
		vec_partition_point(&segment->owners, item, item->trace_event <= trace_event);
	u32 end = owners < segment->owners.count ? segment->owners.items[owners].trace_event :
						   U32_MAX;
	struct context context =
		find_context(worker, trace_event, page_table,
			     owners ? segment->owners.items[owners - 1] : (struct owner){});
	size_t earlier = segment->timestamps.count;

	*vec_push(&worker->context_ranges) = (struct context_range){ trace_event, context };
	if (context.until != U64_MAX)
		earlier = vec_partition_point(&segment->timestamps, item,
					      stream_time(stream, item->ticks) < context.until);
	if (earlier == segment->timestamps.count)
		return end;
	return min(max(segment->timestamps.items[earlier].trace_event, trace_event + 1), end);
}

/* No lookup here waits for another, so the processor overlaps their cache misses. */
static u32 resolve_targets(struct flow_worker *worker, u32 first, u32 end, enum code_mode mode)
{
	const struct space *space = vec_last(&worker->context_ranges)->context.space;
	struct trace_event *trace_events = worker->segment.trace_events.items,
			   *trace_event = trace_events + first;
	u32 tag = address_tag(space, mode);

	for (; trace_event < trace_events + end && is_target(trace_event); trace_event++)
		trace_event->block =
			worker_find_tagged(worker, space, trace_event->target, mode, tag);
	return trace_event - trace_events;
}

void worker_resolve(struct flow_worker *worker)
{
	const struct segment *segment = &worker->segment;
	bool by_page_table = worker->flow->graph.image->threads_by_page_table.count;
	u32 count = segment->trace_events.count, next_context_range = 0;
	enum code_mode mode = 0; /* the first trace event has one */
	u64 page_table = 0;

	worker->context_ranges.count = 0;
	worker->intervals.count = 0;
	for (u32 i = 0; i < count;) {
		const struct trace_event *trace_event = &segment->trace_events.items[i];

		if (!is_target(trace_event)) {
			const struct control_event *control =
				&segment->controls.items[trace_event->control];

			mode = control->mode;
			if (control->kind == CONTROL_SYNC && i + 1 < count)
				*vec_push(&worker->intervals) = i;
			if (by_page_table && control->page_table &&
			    control->page_table != page_table) {
				page_table = control->page_table;
				next_context_range = i;
			}
		}
		if (i >= next_context_range)
			next_context_range = begin_context_range(worker, i, page_table);
		i = is_target(trace_event) ?
			    resolve_targets(worker, i, min(next_context_range, count), mode) :
			    i + 1;
	}
	*vec_push(&worker->context_ranges) = (struct context_range){ .trace_event = U32_MAX };
}

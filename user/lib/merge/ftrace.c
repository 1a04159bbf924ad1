// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/events/anchors.h"
#include "lib/merge/ftrace.h"

/* The range, in ticks, that ticks_at() searches below a nearby time, and as far above it. */
#define MAX_TICKS_AHEAD BIT(48)

/* A handle is an event's index, with this bit if its place is ambiguous. */
#define APPROXIMATE BIT(63)

/* A thread has a new stream after each exec, and its ID may be used again. */
struct thread_stream {
	u64 tid;
	u64 first_time;
	const struct stream *stream;
};

static int order_thread_streams(const void *left, const void *right)
{
	const struct thread_stream *a = left, *b = right;

	return compare(a->tid, b->tid) ?: compare(a->first_time, b->first_time);
}

/* Gives @stream the events of @source from the time @from to @to, as far as they are selected. */
static void select_events(struct ftrace_merger *merger, const struct stream *stream, u64 source,
			  u64 from, u64 to)
{
	size_t index = stream_index(merger->trace, stream), first, end;

	if (!selects_stream(merger->selection, stream))
		return;
	first = ftrace_count_before(&merger->reader, source, max(from, merger->selection->from));
	end = ftrace_count_before(&merger->reader, source, min(to, merger->selection->to));
	if (first >= end)
		return;
	merger->next_of_stream[index] = first;
	merger->end_of_stream[index] = end;
	merger->has_events = true;
	heap_push(&merger->loose, 0, index);
}

static void select_by_thread(struct ftrace_merger *merger, u64 origin)
{
	const struct trace *trace = merger->trace;
	VEC(struct thread_stream) streams = {};

	vec_for_each(stream, &trace->capture.streams)
		if (stream->info.cpu < 0 && stream->info.tid)
			*vec_push(&streams) = (struct thread_stream){
				stream->info.tid,
				trace_first_time(trace,
						 (struct span){ stream, 0, stream->bytes.size }),
				stream,
			};
	vec_sort(&streams, order_thread_streams);
	vec_for_each(item, &streams) {
		bool is_last = item == vec_last(&streams) || item[1].tid != item->tid;

		select_events(merger, item->stream, item->tid, max(origin, item->first_time),
			      is_last ? U64_MAX : item[1].first_time);
	}
	vec_free(&streams);
}

static size_t count_early(struct ftrace_merger *merger, u64 origin)
{
	const struct ftrace_run *before = NULL;
	size_t count = 0;

	vec_for_each(run, &merger->trace->capture.ftrace.runs) {
		if (!before || before->source != run->source)
			count += ftrace_count_before(&merger->reader, run->source, origin) -
				 run->index;
		before = run;
	}
	return count;
}

void ftrace_init(struct ftrace_merger *merger, const struct timeline *timeline)
{
	const struct trace *trace = timeline->trace;
	u64 origin = trace->origin == UNKNOWN_TIME ? 0 : trace->origin;
	size_t nr_early;

	*merger = (struct ftrace_merger){
		trace,
		&timeline->selection,
		.names.graph = &timeline->flow.graph,
		.reader.events = &trace->capture.ftrace,
		.next_of_stream = xcalloc(trace->capture.streams.count, sizeof(size_t)),
		.end_of_stream = xcalloc(trace->capture.streams.count, sizeof(size_t)),
	};
	if (!timeline->view || !timeline->view->ftrace || !trace->capture.ftrace.count)
		return;
	nr_early = timeline->selection.from ? 0 : count_early(merger, origin);
	if (nr_early)
		notice("left out %zu event%s from before the trace's first timestamp", nr_early,
		       plural(nr_early));
	if (trace->capture.ftrace.by_thread) {
		select_by_thread(merger, origin);
		return;
	}
	vec_for_each(stream, &trace->capture.streams)
		if (stream->info.cpu >= 0)
			select_events(merger, stream, stream->info.cpu, origin, U64_MAX);
}

void ftrace_free(struct ftrace_merger *merger)
{
	names_free(&merger->names);
	ftrace_reader_free(&merger->reader);
	free(merger->next_of_stream);
	free(merger->end_of_stream);
	vec_free(&merger->loose.entries);
	table_free(&merger->strangers, free);
}

/* The time of the next event of the stream numbered @index, or U64_MAX. */
static u64 next_time(struct ftrace_merger *merger, size_t index)
{
	if (merger->next_of_stream[index] == merger->end_of_stream[index])
		return U64_MAX;
	return ftrace_event_at(&merger->reader, merger->next_of_stream[index])->time;
}

bool ftrace_has_events(struct ftrace_merger *merger, const struct stream *stream, u64 from,
		       u64 until)
{
	u64 source =
		merger->trace->capture.ftrace.by_thread ? stream->info.tid : (u64)stream->info.cpu;
	u64 end = merger->end_of_stream[stream_index(merger->trace, stream)], first;

	if (!end)
		return false;
	first = ftrace_count_before(&merger->reader, source, from);
	return first < end && ftrace_event_at(&merger->reader, first)->time < until;
}

/* The time at which the next chunk begins or, before a break, this chunk's last timestamp. */
static u64 end_time(const struct trace *trace, const struct chunk *chunk,
		    const struct flow_batch *batch)
{
	struct span rest = { chunk->span.stream, chunk->until, chunk->span.end };
	u64 time = trace_sync_time(trace, rest);

	if (time != UNKNOWN_TIME || rest.start == rest.stream->bytes.size)
		return time;
	return stream_time(rest.stream, batch->last_ticks);
}

/* The inverse of stream_time(). */
static u64 ticks_at(const struct stream *stream, u64 time, u64 near)
{
	u64 ticks = near - min(near, MAX_TICKS_AHEAD);

	if (!stream->clock.count)
		return time;
	for (u64 step = MAX_TICKS_AHEAD; step; step /= 2)
		if (stream_time(stream, ticks + step) <= time)
			ticks += step;
	return ticks;
}

void ftrace_merge(struct ftrace_merger *merger, const struct chunk *chunk, struct flow_batch *batch)
{
	const struct stream *stream = chunk->span.stream;
	typeof(batch->events) events = {};
	size_t index = stream_index(merger->trace, stream);
	struct anchors anchors;
	u32 copied = 0;
	u64 until;

	/* Only a clock that goes back gives path references an event. It is left to a later batch. */
	if (!merger->has_events || !batch->timed || chunk->as_path_refs)
		return;
	until = end_time(merger->trace, chunk, batch);
	if (next_time(merger, index) >= until)
		return;

	anchors_find(&anchors, batch, stream, &merger->names);
	while (next_time(merger, index) < until) {
		u64 handle = merger->next_of_stream[index]++;
		struct ftrace_event event = *ftrace_event_at(&merger->reader, handle);
		struct spot spot = anchors_place(&anchors, &event);

		while (copied < spot.event)
			*vec_push(&events) = batch->events.items[copied++];
		/*
		 * Put a time event first, so that the merge orders this event among
		 * other streams.
		 */
		*vec_push(&events) =
			(struct flow_event){ FLOW_TIME, spot.step,
					     .time.ticks = ticks_at(stream, event.time,
								    batch->last_ticks) };
		*vec_push(&events) =
			(struct flow_event){ FLOW_FTRACE, spot.step,
					     .ftrace = handle |
						       (event.approximate ? APPROXIMATE : 0) };
	}
	while (copied < batch->events.count)
		*vec_push(&events) = batch->events.items[copied++];
	vec_free(&batch->events);
	batch->events = events;
	anchors_free(&anchors);
}

u64 ftrace_loose_time(struct ftrace_merger *merger)
{
	const struct heap_entry *first;

	while ((first = heap_first(&merger->loose))) {
		size_t index = first->index;
		u64 time = next_time(merger, index);

		if (time == first->time)
			return time;
		heap_pop(&merger->loose);
		if (time != U64_MAX)
			heap_push(&merger->loose, time, index);
	}
	return U64_MAX;
}

u64 ftrace_take_loose(struct ftrace_merger *merger, const struct stream **stream)
{
	size_t index = heap_first(&merger->loose)->index;

	*stream = &merger->trace->capture.streams.items[index];
	return merger->next_of_stream[index]++;
}

static const struct thread *stranger(struct ftrace_merger *merger, const struct ftrace_event *event)
{
	void **known = table_slot(&merger->strangers, &event->tid, sizeof(event->tid));
	struct thread *thread = *known;

	if (!thread) {
		*known = thread = xcalloc(1, sizeof(*thread));
		thread->tid = event->tid;
		snprintf(thread->comm, sizeof(thread->comm), "%s",
			 *event->comm ? event->comm : "<...>");
	}
	return thread;
}

void ftrace_deliver(struct ftrace_merger *merger, u64 handle, const struct moment *track,
		    struct view *view)
{
	struct ftrace_event copy = *ftrace_event_at(&merger->reader, handle & ~APPROXIMATE);
	const struct ftrace_event *event = &copy;
	struct moment now = *track;

	copy.approximate = handle & APPROXIMATE;
	now.timed = true;
	now.time = max(now.time, event->time);
	now.ticks = max(now.ticks, ticks_at(now.stream, event->time, now.ticks));
	/* Look the thread up: the track's own changes only when the next traced thread runs. */
	now.thread = image_context(&merger->trace->image, &now.stream->info, 0, event->time).thread;
	if (!now.thread->tid && event->tid)
		now.thread = stranger(merger, event);
	now.hidden = !selects_thread(merger->selection, now.thread);
	if (!now.hidden || !strcmp(event->name, FTRACE_LOST))
		view->ftrace(view, &now, event);
}

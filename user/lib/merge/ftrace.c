// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sched.h>
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/events/anchors.h"
#include "lib/merge/ftrace.h"

/* The range, in ticks, that ticks_at() searches below a nearby time, and as far above it. */
#define MAX_TICKS_AHEAD BIT(48)

struct woven_event {
	struct ftrace_event event;
	const struct stream *stream;
	size_t next; /* of the same stream */
};

/* A thread has a new stream after each exec, and its ID may be used again. */
struct thread_stream {
	u64 tid;
	u64 first_time;
	const struct stream *stream;
};

struct thread_streams {
	VEC(struct thread_stream) list;
};

static int order_thread_streams(const void *left, const void *right)
{
	const struct thread_stream *a = left, *b = right;

	return compare(a->tid, b->tid) ?: compare(a->first_time, b->first_time);
}

static void list_thread_streams(struct thread_streams *streams, const struct trace *trace)
{
	vec_for_each(stream, &trace->capture.streams)
		if (stream->info.cpu < 0 && stream->info.tid && trace->capture.ftrace.list.count)
			*vec_push(&streams->list) = (struct thread_stream){
				stream->info.tid,
				trace_first_time(trace,
						 (struct span){ stream, 0, stream->bytes.size }),
				stream,
			};
	vec_sort(&streams->list, order_thread_streams);
}

static const struct stream *find_thread_stream(const struct thread_streams *streams,
					       const struct ftrace_event *event)
{
	struct thread_stream key = { event->tid, event->time, NULL };
	size_t count =
		vec_partition_point(&streams->list, item, order_thread_streams(item, &key) <= 0);

	return count && streams->list.items[count - 1].tid == event->tid ?
		       streams->list.items[count - 1].stream :
		       NULL;
}

static void select_events(struct ftrace_merger *merger)
{
	const struct selection *selection = merger->selection;
	const struct trace *trace = merger->trace;
	u64 from = max(selection->from, trace->origin == UNKNOWN_TIME ? 0 : trace->origin);
	const struct stream *streams[CPU_SETSIZE] = {};
	struct thread_streams of_threads = {};
	size_t nr_early = vec_partition_point(&trace->capture.ftrace.list, item, item->time < from);

	if (nr_early && !selection->from)
		notice("left out %zu event%s from before the trace's first timestamp", nr_early,
		       plural(nr_early));
	vec_for_each(stream, &trace->capture.streams)
		if ((u64)stream->info.cpu < CPU_SETSIZE && selects_stream(selection, stream))
			streams[stream->info.cpu] = stream;
	list_thread_streams(&of_threads, trace);
	vec_for_each(event, &trace->capture.ftrace.list) {
		const struct stream *stream =
			streams[event->cpu] ?: find_thread_stream(&of_threads, event);

		if (stream && selects_stream(selection, stream) && event->time >= from &&
		    event->time < selection->to)
			*vec_push(&merger->events) =
				(struct woven_event){ *event, .stream = stream };
	}
	vec_free(&of_threads.list);
}

void ftrace_init(struct ftrace_merger *merger, const struct timeline *timeline)
{
	const struct trace *trace = timeline->trace;
	size_t nr_streams = trace->capture.streams.count;

	*merger = (struct ftrace_merger){ trace, &timeline->selection,
					  .names.graph = &timeline->flow.graph };
	if (timeline->view && timeline->view->ftrace)
		select_events(merger);
	merger->next_of_stream = xcalloc(nr_streams, sizeof(size_t));
	for (size_t i = 0; i < nr_streams; i++)
		merger->next_of_stream[i] = merger->events.count;
	for (size_t i = merger->events.count; i--;) {
		struct woven_event *woven = &merger->events.items[i];
		size_t *first = &merger->next_of_stream[stream_index(trace, woven->stream)];

		woven->next = *first;
		*first = i;
	}
}

void ftrace_free(struct ftrace_merger *merger)
{
	names_free(&merger->names);
	vec_free(&merger->events);
	free(merger->next_of_stream);
	table_free(&merger->strangers, free);
}

/* Takes the next event of @stream if that is before @until. */
static struct woven_event *take(struct ftrace_merger *merger, const struct stream *stream,
				u64 until)
{
	size_t *next = &merger->next_of_stream[stream_index(merger->trace, stream)];
	struct woven_event *woven;

	if (*next == merger->events.count || merger->events.items[*next].event.time >= until)
		return NULL;
	woven = &merger->events.items[*next];
	*next = woven->next;
	return woven;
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
	struct woven_event *woven;
	struct anchors anchors;
	u32 copied = 0;
	u64 until;

	if (!merger->events.count || !batch->timed)
		return;
	until = end_time(merger->trace, chunk, batch);
	woven = take(merger, stream, until);
	if (!woven)
		return;

	anchors_find(&anchors, batch, stream, &merger->names);
	for (; woven; woven = take(merger, stream, until)) {
		struct spot spot = anchors_place(&anchors, &woven->event);

		while (copied < spot.event)
			*vec_push(&events) = batch->events.items[copied++];
		/*
		 * Put a time event first, so that the merge orders this event among
		 * other streams.
		 */
		*vec_push(&events) =
			(struct flow_event){ FLOW_TIME, spot.step,
					     .time.ticks = ticks_at(stream, woven->event.time,
								    batch->last_ticks) };
		*vec_push(&events) = (struct flow_event){ FLOW_FTRACE, spot.step,
							  .ftrace = woven - merger->events.items };
	}
	while (copied < batch->events.count)
		*vec_push(&events) = batch->events.items[copied++];
	vec_free(&batch->events);
	batch->events = events;
	anchors_free(&anchors);
}

static bool is_taken(const struct ftrace_merger *merger, size_t index)
{
	return index < merger->next_of_stream[stream_index(merger->trace,
							   merger->events.items[index].stream)];
}

u64 ftrace_loose_time(struct ftrace_merger *merger)
{
	for (; merger->first_loose < merger->events.count; merger->first_loose++)
		if (!is_taken(merger, merger->first_loose))
			return merger->events.items[merger->first_loose].event.time;
	return U64_MAX;
}

u32 ftrace_take_loose(struct ftrace_merger *merger, const struct stream **stream)
{
	*stream = merger->events.items[merger->first_loose].stream;
	take(merger, *stream, U64_MAX);
	return merger->first_loose;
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

void ftrace_deliver(struct ftrace_merger *merger, u32 index, const struct moment *track,
		    struct view *view)
{
	const struct ftrace_event *event = &merger->events.items[index].event;
	struct moment now = *track;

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

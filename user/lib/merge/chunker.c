// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/merge/ftrace.h"

/*
 * Counting is fastest with large chunks, which have enough sync intervals to keep all lanes busy.
 * Listed chunks are small, because their steps take about 150 times the size of the trace.
 */
#define COUNTED_CHUNK_SIZE  (128 * KIB)
#define PATH_REF_CHUNK_SIZE (64 * KIB)
#define LISTED_CHUNK_SIZE   (4 * KIB)

static size_t sync_after(const struct chunker *chunker, struct span span, size_t distance)
{
	span.start += min(distance, span.end - span.start);
	return protocol_of(chunker->trace, span.stream)->find_sync(span);
}

static u64 time_at(const struct chunker *chunker, struct span span, size_t sync)
{
	span.start = sync;
	return trace_sync_time(chunker->trace, span);
}

/* Moves to the last sync point before the selected time. Times rise, so it can bisect. */
static void seek(struct chunker *chunker, struct stream_cursor *cursor)
{
	struct span *span = &cursor->piece.span;
	u64 from = chunker->selection.from;
	struct piece next;
	size_t high;

	while (trace_piece(chunker->trace, span->stream, cursor->piece_index + 1, &next) &&
	       trace_sync_time(chunker->trace, next.span) < from) {
		cursor->piece = next;
		cursor->piece_index++;
	}
	if (time_at(chunker, *span, span->start) < from)
		cursor->piece.has_gap = false;
	for (high = span->end; high - span->start > 1;) {
		size_t half = (high - span->start) / 2, sync = sync_after(chunker, *span, half);

		if (sync < high && time_at(chunker, *span, sync) < from)
			span->start = sync;
		else
			high = span->start + half;
	}
}

static size_t tail_start(const struct chunker *chunker, const struct stream *stream)
{
	return stream->bytes.size - min((u64)stream->bytes.size, chunker->selection.tail_size);
}

/* Moves to the first sync point in the stream's last selection.tail_size bytes. */
static void seek_tail(struct chunker *chunker, struct stream_cursor *cursor)
{
	struct span *span = &cursor->piece.span;
	size_t start = tail_start(chunker, span->stream);
	struct piece next;

	while (span->end <= start &&
	       trace_piece(chunker->trace, span->stream, cursor->piece_index + 1, &next)) {
		cursor->piece = next;
		cursor->piece_index++;
	}
	if (span->start >= start)
		return;
	cursor->piece.has_gap = false;
	span->start = sync_after(chunker, *span, start - span->start);
}

static void enqueue(struct chunker *chunker, size_t stream)
{
	struct stream_cursor *cursor = &chunker->cursors[stream];
	u64 time = (cursor->time ? trace_sync_time : trace_first_time)(chunker->trace,
								       cursor->piece.span);

	if (time != UNKNOWN_TIME)
		cursor->time = max(cursor->time, time);
	cursor->has_ended = cursor->time >= chunker->selection.to;
	if (!cursor->has_ended)
		heap_push(&chunker->order, cursor->time, stream);
}

void chunker_init(struct chunker *chunker, const struct trace *trace,
		  const struct selection *selection, enum detail detail)
{
	*chunker = (struct chunker){
		.trace = trace,
		.selection = *selection,
		.detail = detail,
		.max_size = COUNTED_CHUNK_SIZE,
		.cursors = xcalloc(trace->capture.streams.count, sizeof(struct stream_cursor)),
		.held_bits = xcalloc(trace->capture.streams.count, sizeof(u32)),
	};
	vec_for_each(stream, &trace->capture.streams) {
		size_t index = stream_index(trace, stream);

		chunker->cursors[index].has_ended = true;
		if (!selects_stream(selection, stream))
			continue;
		chunker->total_bytes += stream->bytes.size;
		trace_piece(trace, stream, 0, &chunker->cursors[index].piece);
		if (selection->from)
			seek(chunker, &chunker->cursors[index]);
		if (selection->skips_to_tail)
			seek_tail(chunker, &chunker->cursors[index]);
		enqueue(chunker, index);
	}
}

void chunker_free(struct chunker *chunker)
{
	free(chunker->cursors);
	free(chunker->held_bits);
	vec_free(&chunker->order.entries);
}

/*
 * A chunk that is only partly selected needs its steps, to tell which instructions count. So does a
 * chunk in the stream's tail, and one with ftrace events, which are placed between steps.
 */
static bool can_do_without_steps(const struct chunker *chunker, const struct job *job, size_t until)
{
	const struct selection *selection = &chunker->selection;
	struct span span = job->chunk.span;

	if (chunker->ftrace && ftrace_has_events(chunker->ftrace, span.stream, job->time,
						 time_at(chunker, span, until)))
		return false;
	return (chunker->detail == DETAIL_PATH_REFS || !selects_some_threads(selection)) &&
	       job->time >= selection->from &&
	       until <= tail_start(chunker, job->chunk.span.stream) &&
	       (selection->to == U64_MAX ||
		time_at(chunker, job->chunk.span, until) < selection->to);
}

bool chunker_next(struct chunker *chunker, struct job *job)
{
	static const size_t sizes[] = { COUNTED_CHUNK_SIZE, PATH_REF_CHUNK_SIZE,
					LISTED_CHUNK_SIZE };
	enum detail detail = chunker->detail;
	struct stream_cursor *cursor;
	struct chunk *chunk = &job->chunk;
	bool is_damaged;
	size_t stream;

	if (!heap_first(&chunker->order))
		return false;
	stream = heap_pop(&chunker->order).index;
	cursor = &chunker->cursors[stream];
	*job = (struct job){
		.chunk = { chunker->trace->protocols[stream], .span = cursor->piece.span },
		.time = cursor->time,
		.has_gap = cursor->piece.has_gap,
		.gap = cursor->piece.gap,
	};
	chunk->until = sync_after(chunker, chunk->span, min(sizes[detail], chunker->max_size));
	if (detail != DETAIL_STEPS &&
	    (chunker->bytes_as_steps || !can_do_without_steps(chunker, job, chunk->until))) {
		detail = DETAIL_STEPS;
		chunk->until =
			sync_after(chunker, chunk->span, min(sizes[detail], chunker->max_size));
	}
	chunker->bytes_as_steps -= min(chunker->bytes_as_steps, chunk->until - chunk->span.start);
	chunk->listed = detail != DETAIL_COUNT;
	chunk->as_path_refs = detail == DETAIL_PATH_REFS;
	if (chunk->listed && chunk->protocol->held_bits) {
		u32 *known = &chunker->held_bits[stream];

		*known = *known ?: 1 + chunk->protocol->held_bits(chunk->span.stream);
		job->held_bits = *known - 1;
	}

	cursor->piece.span.start = chunk->until;
	cursor->piece.has_gap = false;
	cursor->has_ended = true;
	is_damaged =
		trace_split_at_damage(chunker->trace, &chunk->span, chunk->until, &cursor->piece);
	chunk->until = min(chunk->until, chunk->span.end);
	if (is_damaged || chunk->until < chunk->span.end ||
	    trace_piece(chunker->trace, chunk->span.stream, ++cursor->piece_index, &cursor->piece))
		enqueue(chunker, stream);
	job->after = *cursor;
	return true;
}

void chunker_rewind(struct chunker *chunker, const struct stream_cursor *cursors)
{
	chunker->order.entries.count = 0;
	for (size_t i = 0; i < chunker->trace->capture.streams.count; i++) {
		chunker->cursors[i] = cursors[i];
		if (!cursors[i].has_ended)
			heap_push(&chunker->order, cursors[i].time, i);
	}
}

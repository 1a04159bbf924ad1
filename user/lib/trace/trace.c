// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/message.h"
#include "lib/capture/checksums.h"
#include "lib/capture/completeness.h"
#include "lib/image/image.h"
#include "lib/protocol/table.h"
#include "lib/trace/trace.h"

/* How far a parser reads past a sync point, to learn its address and its time. */
#define SYNC_STATUS_SIZE 256

#define BAD_CHECKSUM "bytes have changed since the recording, as a checksum shows"

void trace_init(struct trace *trace)
{
	*trace = (struct trace){ .origin = UNKNOWN_TIME };
	capture_init(&trace->capture);
}

void trace_free(struct trace *trace)
{
	vec_free_each(&trace->shared, stream, stream_free(stream));
	free(trace->protocols);
	image_free(&trace->image);
	capture_free(&trace->capture);
}

static const struct protocol *find_protocol(const struct stream *stream)
{
	const struct protocol *protocol = protocol_named(stream->info.protocol);
	const char *refusal = protocol_refusal(stream->info.protocol);

	if (protocol)
		return protocol;
	if (refusal)
		notice("error: %s is %s", stream->name, refusal);
	else
		notice("error: %s is in the protocol '%s', which this spt does not know; upgrade spt",
		       stream->name, stream->info.protocol);
	return NULL;
}

const struct protocol *first_protocol(const struct trace *trace)
{
	return trace->capture.streams.count ? trace->protocols[0] : protocols[0];
}

static bool is_blank(const u8 *bytes, size_t size, u8 padding)
{
	while (size && (!*bytes || *bytes == padding))
		bytes++, size--;
	return !size;
}

bool trace_piece(const struct trace *trace, const struct stream *stream, size_t index,
		 struct piece *piece)
{
	const struct stream_break *breaks = stream->breaks.items;
	size_t size = stream->bytes.size, count = stream->breaks.count;
	struct span span = { stream, size, size };
	struct gap gap = { .cause = GAP_START_LOST };
	bool broken = index > 0;

	if (index > count + !!stream->missing)
		return false;
	if (index > count) {
		gap = (struct gap){ GAP_DAMAGED, .detail = "the file is truncated",
				    .absent = stream->missing };
	} else {
		span.start = index ? min(breaks[index - 1].offset, (u64)size) : 0;
		span.end = index < count ? min(breaks[index].offset, (u64)size) : size;
	}
	if (broken && index <= count && is_pause(&breaks[index - 1])) {
		broken = false;
	} else if (broken && index <= count) {
		gap.absent = breaks[index - 1].lost;
		if (!strcasecmp(breaks[index - 1].cause ?: "", BREAK_DAMAGE)) {
			gap.cause = GAP_DAMAGED;
			gap.detail = "part of the log or the crash dump is missing";
		} else if (strcasecmp(breaks[index - 1].cause ?: "", "wrap") != 0) {
			gap.cause = GAP_OVERRUN;
		}
	}
	gap.offset = span.start;
	span.start = protocol_of(trace, stream)->find_sync(span);
	gap.skipped = span.start - gap.offset;
	broken |= gap.skipped && !is_blank(stream->bytes.data + gap.offset, gap.skipped,
					   protocol_of(trace, stream)->padding);
	/* Damage may have erased the first sync point. */
	if (stream_find_damage(stream, gap.offset, span.start) < span.start) {
		broken = true;
		gap.cause = GAP_DAMAGED;
		gap.detail = BAD_CHECKSUM;
	}
	*piece = (struct piece){ span, broken, gap };
	return true;
}

static size_t end_of_status(struct span span, size_t sync)
{
	return min(sync + SYNC_STATUS_SIZE, span.end);
}

bool trace_split_at_damage(const struct trace *trace, struct span *piece, size_t until,
			   struct piece *rest)
{
	struct span span = *piece;
	size_t checked = end_of_status(span, until);
	size_t damage = stream_find_damage(span.stream, span.start, checked);

	if (damage == checked)
		return false;
	piece->end = damage;
	if (damage > until)
		return false;
	span.start = damage;
	do {
		span.start = stream_skip_damage(span.stream, span.start, span.end);
		span.start = protocol_of(trace, span.stream)->find_sync(span);
	} while (stream_skip_damage(span.stream, span.start, span.end) > span.start);
	*rest = (struct piece){
		.span = span,
		.has_gap = true,
		.gap = { GAP_DAMAGED, BAD_CHECKSUM, .offset = damage,
			 .skipped = span.start - damage },
	};
	return true;
}

u64 trace_sync_time(const struct trace *trace, struct span span)
{
	size_t end = end_of_status(span, span.start);
	u64 ticks;

	if (span.start == span.end || stream_find_damage(span.stream, span.start, end) < end ||
	    !protocol_of(trace, span.stream)->sync_time(span, &ticks))
		return UNKNOWN_TIME;
	return stream_time(span.stream, ticks);
}

u64 trace_first_time(const struct trace *trace, struct span span)
{
	u64 time = trace_sync_time(trace, span);

	if (time != UNKNOWN_TIME || span.start == span.end)
		return time;
	span.start = max(span.start + 1, stream_skip_damage(span.stream, span.start, span.end));
	span.start = protocol_of(trace, span.stream)->find_sync(span);
	return trace_sync_time(trace, span);
}

static int prepare_stream(struct trace *trace, const struct stream *stream)
{
	const struct protocol *protocol = find_protocol(stream);
	struct piece piece;

	trace->protocols[stream_index(trace, stream)] = protocol;
	if (!trace->clock_hz && protocol->clock_hz)
		trace->clock_hz = protocol->clock_hz(stream);
	for (size_t i = 0; trace_piece(trace, stream, i, &piece); i++) {
		if (piece.span.start < piece.span.end) {
			trace->origin = min(trace->origin, trace_first_time(trace, piece.span));
			return 0;
		}
	}
	/* In a capture, a CPU may simply have run nothing. */
	if (!stream->raw)
		return 0;
	if (!stream->bytes.size)
		return fail("%s is empty; was anything traced?", stream->name);
	if (protocol->foreign && protocol->foreign(stream))
		return fail("%s is not %s: %s", stream->name, protocol->title,
			    protocol->foreign(stream));
	return fail(
		"%s is not an %s stream, or too short a part of one: its %zu bytes hold no sync point; name the file that the trace was saved to",
		stream->name, protocol->title, stream->bytes.size);
}

/* A small difference may cause no gap, and so give a wrong listing without any warning. */
static void warn_of_other_code(const struct image *image, const struct mapping *named)
{
	vec_for_each(space, &image->spaces) {
		const struct mapping *recorded = space_find_other_code(*space, named);

		if (recorded) {
			notice("warning: %s takes the place of %s, but has other bytes at its addresses",
			       named->path, recorded->path);
			return;
		}
	}
}

/* Damage cannot be traced to one part of a shared stream: it may have changed whose bytes those are. */
static void check_shared_stream(struct capture *capture, const struct stream *stream)
{
	size_t damage = stream_find_damage(stream, 0, stream->bytes.size);

	if (damage == stream->bytes.size)
		return;
	notice("error: %s has changed since the recording, at or after offset 0x%zx, so the flow of any of its CPUs may be wrong; " RECORD_AGAIN,
	       stream->name, damage);
	capture->damaged = true;
}

/* Adds @stream to the capture, or else its parts. */
static int add_stream(struct trace *trace, struct stream *stream)
{
	const struct protocol *protocol = find_protocol(stream);
	struct capture *capture = &trace->capture;
	size_t first = capture->streams.count;
	int separated = !protocol	   ? -1 :
			protocol->separate ? protocol->separate(stream, capture) :
					     0;

	if (separated <= 0) {
		*vec_push(&capture->streams) = *stream;
		return separated;
	}
	check_shared_stream(capture, stream);
	*vec_push(&trace->shared) = *stream;
	for (size_t i = first; i < capture->streams.count; i++)
		capture->streams.items[i].whole = trace->shared.count;
	return 0;
}

static int separate_streams(struct trace *trace)
{
	typeof(trace->capture.streams) given = trace->capture.streams;
	int error = 0;

	trace->capture.streams = (typeof(given)){};
	vec_for_each(stream, &given) {
		if (error)
			stream_free(stream);
		else
			error = add_stream(trace, stream);
	}
	vec_free(&given);
	return error;
}

static void give_code_facts(struct trace *trace)
{
	const struct isa *isa = NULL;
	struct code_facts facts;

	vec_for_each(stream, &trace->capture.streams) {
		const struct protocol *protocol = protocol_of(trace, stream);

		if (!protocol->take_code_facts)
			continue;
		if (!isa || isa != protocol->isa) {
			isa = protocol->isa;
			facts = image_code_facts(&trace->image, isa);
		}
		protocol->take_code_facts(&stream->info, &facts);
	}
}

static bool is_traced(const struct trace *trace, const struct isa *isa)
{
	vec_for_each(stream, &trace->capture.streams)
		if (protocol_of(trace, stream)->isa == isa)
			return true;
	return false;
}

/* Any bytes decode as some instructions, so another architecture's would give a false listing. */
static int refuse_other_isa(const struct trace *trace, const struct space *space)
{
	space_for_each(named, space) {
		const struct isa *isa = named->file ? code_file_isa(named->file) : NULL;

		if (isa && trace->capture.streams.count && !is_traced(trace, isa))
			return fail(
				"%s is for another architecture than the %s trace; name the build that ran on the traced machine",
				named->path, first_protocol(trace)->title);
	}
	return 0;
}

int trace_prepare(struct trace *trace)
{
	struct capture *capture = &trace->capture;

	capture_sort(capture);
	if (separate_streams(trace))
		return -1;
	for (const struct protocol *const *protocol = protocols; *protocol; protocol++)
		if ((*protocol)->survey)
			(*protocol)->survey(capture);
	trace->clock_hz = capture->header.clock_hz;
	trace->protocols = xcalloc(capture->streams.count, sizeof(const struct protocol *));
	vec_for_each(stream, &capture->streams)
		if (prepare_stream(trace, stream))
			return -1;
	if (refuse_other_isa(trace, &trace->image.everywhere) ||
	    refuse_other_isa(trace, &trace->image.firmware))
		return -1;
	if (capture->samples)
		trace->origin = min(trace->origin, capture->samples->first_time);
	vec_for_each(warning, &capture->warnings)
		notice("warning from the recording: %s", *warning);
	if (image_build(&trace->image, capture))
		return -1;
	give_code_facts(trace);
	space_for_each(named, &trace->image.everywhere)
		warn_of_other_code(&trace->image, named);
	return 0;
}

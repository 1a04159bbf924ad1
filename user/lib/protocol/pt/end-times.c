// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/base/message.h"
#include "lib/protocol/pt/packet.h"
#include "lib/protocol/pt/pt.h"
#include "lib/protocol/pt/sync.h"

/* Some milliseconds. A shorter wait is too common to be worth a word. */
#define MIN_JUMP BIT(24)
/* A few intervals, on most processors and on any. */
#define FIRST_SEARCH (8 * KIB)
#define MAX_SEARCH   (256 * KIB)

/* The two outermost times at each end of some bytes, on the sideband's clock. */
struct end_times {
	size_t count;
	u64 first, second;
	u64 second_last, last;
};

static void add_time(struct end_times *times, u64 time)
{
	if (times->count < 2)
		*(times->count ? &times->second : &times->first) = time;
	times->count++;
	times->second_last = times->last;
	times->last = time;
}

static struct end_times read_times(struct span span)
{
	struct end_times times = {};

	for (span.start = pt_find_sync(span); span.start < span.end;
	     span.start = pt_next_sync(span)) {
		struct span interval = { span.stream, span.start, pt_next_sync(span) };
		struct pt_reader reader = pt_reader_for(interval);
		struct pt_packet packet;

		while (reader.at < reader.end && !pt_read_packet(&reader, &packet)) {
			/* A virtual machine has a clock of its own. */
			if (packet.kind == PT_PIP && packet.detail)
				return (struct end_times){};
			if (packet.kind == PT_TSC)
				add_time(&times, stream_time(span.stream, packet.value));
		}
	}
	return times;
}

/* Reads from one end of the stream, but not across a break, where any time may have passed. */
static struct end_times read_end(const struct stream *stream, bool is_tail)
{
	struct span span = { stream, 0, stream->bytes.size };
	struct end_times times = {};

	vec_for_each(cut, &stream->breaks) {
		size_t offset = min(cut->offset, (u64)stream->bytes.size);

		if (is_tail)
			span.start = offset;
		else if (offset)
			span.end = min(span.end, offset);
	}
	for (size_t size = FIRST_SEARCH; size <= MAX_SEARCH && times.count < 2; size *= 2) {
		size_t length = min(size, span.end - span.start);
		size_t start = is_tail ? span.end - length : span.start;

		times = read_times((struct span){ stream, start, start + length });
	}
	return times;
}

static bool outweighs(u64 from, u64 to, u64 whole)
{
	return to > from && to - from > max(whole / 2, MIN_JUMP);
}

/* The sideband shows that the recording lasted at least from @began to @ended. */
static const char *find_doubtful_end(const struct stream *stream, u64 began, u64 ended)
{
	struct end_times head = read_end(stream, false), tail = read_end(stream, true);
	u64 whole = tail.last - head.first;

	if (!head.count || !tail.count || tail.last < head.first)
		return NULL;
	if (tail.count > 1 && outweighs(max(tail.second_last, ended), tail.last, whole))
		return "last";
	if (head.count > 1 && outweighs(head.first, min(head.second, began), whole))
		return "first";
	return NULL;
}

void pt_check_end_times(struct capture *capture)
{
	size_t untimed = vec_partition_point(&capture->events, event, !event->time);
	bool has_times = untimed < capture->events.count;
	u64 began = has_times ? capture->events.items[untimed].time : U64_MAX;
	u64 ended = has_times ? vec_last(&capture->events)->time : 0;

	vec_for_each(stream, &capture->streams) {
		const char *end;

		if (stream->checksums || stream->is_checked ||
		    strcasecmp(stream->info.protocol, pt_protocol.name) != 0)
			continue;
		end = find_doubtful_end(stream, began, ended);
		if (end) {
			notice("warning: most of the time in %s rests on its %s TSC packet, which nothing confirms; unless the code waited that long, the packet is damaged",
			       stream->name, end);
			return;
		}
	}
}

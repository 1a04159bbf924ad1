// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>

#include "lib/base/message.h"
#include "lib/base/unaligned.h"
#include "lib/capture/capture.h"

/* Trace clocks are narrower than the sideband's: a TSC packet has this many bits. */
#define TRACE_CLOCK_BITS 56

void capture_init(struct capture *capture)
{
	*capture = (struct capture){ .code_directory = AT_FDCWD };
}

void stream_free(struct stream *stream)
{
	unmap_file(&stream->bytes);
	vec_free(&stream->breaks);
	vec_free(&stream->clock);
	vec_free(&stream->filters);
	vec_free(&stream->harts);
	vec_free(&stream->sources);
	vec_free(&stream->timer_samples);
	free(stream->checksums);
	stream->checksums = NULL;
	free(stream->survey);
	stream->survey = NULL;
}

void capture_free(struct capture *capture)
{
	vec_free_each(&capture->streams, stream, stream_free(stream));
	if (capture->samples)
		capture->samples->free(capture->samples);
	vec_free_each(&capture->allocations, memory, free(*memory));
	vec_free(&capture->events);
	ftrace_events_free(&capture->ftrace);
	vec_free(&capture->warnings);
	close_indirect(&capture->code_directory);
}

void *capture_own(struct capture *capture, void *memory)
{
	*vec_push(&capture->allocations) = memory;
	return memory;
}

struct stream *capture_new_stream(struct capture *capture, const char *name)
{
	struct stream *stream = vec_push(&capture->streams);

	*stream = (struct stream){ .name = name,
				   .bytes.data = (const u8 *)"",
				   .info = { .cpu = -1, UNKNOWN_SETTINGS } };
	return stream;
}

int capture_read_raw(struct capture *capture, const char *path, const char *protocol)
{
	struct stream *stream = capture_new_stream(capture, path);

	stream->raw = true;
	stream->info.file = path;
	stream->info.protocol = protocol;
	if (map_file(AT_FDCWD, path, 0, &stream->bytes))
		return fail("%s: %m; %s", path,
			    map_remedy("a raw stream must be a readable, regular file"));
	return 0;
}

int order_sideband_events(const void *left, const void *right)
{
	const struct sideband_event *a = left, *b = right;

	return compare(a->time, b->time) ?: compare(a->sequence, b->sequence);
}

void capture_sort(struct capture *capture)
{
	for (size_t i = 0; i < capture->events.count; i++)
		capture->events.items[i].sequence = i;
	vec_sort(&capture->events, order_sideband_events);
	vec_for_each(stream, &capture->streams) {
		vec_sort_by(&stream->breaks, offset);
		vec_sort_by(&stream->clock, sideband);
	}
}

static s64 ticks_since(const struct clock_pair *pair, u64 ticks, unsigned int bits)
{
	return (s64)sign_extend(ticks - pair->trace, bits);
}

static u64 convert(const struct clock_pair *pairs, size_t count, u64 ticks, unsigned int bits)
{
	const VEC(const struct clock_pair) all = { pairs, count, count };
	size_t earlier = vec_partition_point(&all, item, ticks_since(item, ticks, bits) >= 0);
	/* Outside the pairs, the nearest two set the rate. */
	const struct clock_pair *pair = &pairs[max(min(earlier, count - 1), (size_t)1) - 1];
	__int128 elapsed;

	elapsed = ticks_since(pair, ticks, bits);
	if (count > 1 && ticks_since(pair, pair[1].trace, bits) > 0)
		elapsed = elapsed * (pair[1].sideband - pair->sideband) /
			  ticks_since(pair, pair[1].trace, bits);
	return (u64)max(elapsed + pair->sideband, 0);
}

u64 clock_convert(const struct clock_pair *pairs, size_t count, u64 ticks)
{
	return convert(pairs, count, ticks, TRACE_CLOCK_BITS);
}

u64 stream_time(const struct stream *stream, u64 ticks)
{
	u64 bits = min(stream->info.time_bits ?: TRACE_CLOCK_BITS, 64ULL);

	if (stream->clock_is_unwrapped)
		bits = 64;
	return stream->clock.count ?
		       convert(stream->clock.items, stream->clock.count, ticks, bits) :
		       ticks;
}

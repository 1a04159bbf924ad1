// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Decoding may start anywhere in a stream, so wraparounds cannot be counted while decoding. They
 * are counted in advance at evenly spaced sync messages, and decoding continues the count from the
 * nearest of those.
 */
#include <strings.h>

#include "lib/base/message.h"
#include "lib/protocol/ntrace/message.h"
#include "lib/protocol/ntrace/ntrace.h"
#include "lib/protocol/ntrace/parse.h"

/* One more sample is taken for each clock pair, since a long recording has many of those. */
#define NR_SAMPLES 64
/* A guessed timer width must be in this range. A wider timer never wraps in practice. */
#define LEAST_TIMER_BITS 16
#define MOST_TIMER_BITS	 55

bool nt_read_sync_time(struct span span, u64 *ticks)
{
	struct nt_reader reader = nt_reader_for(span);
	struct nt_message message;

	if (span.stream->info.timeless || nt_read_message(&reader, &message) ||
	    !nt_has(&message, NT_SYNC) || !nt_has(&message, NT_TSTAMP))
		return false;
	*ticks = reader.ticks;
	return true;
}

struct nt_timer nt_timer_at(struct span span)
{
	const struct stream *stream = span.stream;
	size_t count =
		vec_partition_point(&stream->timer_samples, item, item->offset <= span.start);
	const struct timer_sample *sample;

	if (!stream->timer_samples.count)
		return (struct nt_timer){ .stream = stream };
	sample = &stream->timer_samples.items[count - !!count];
	return (struct nt_timer){ stream, sample->ticks + sample->laps, sample->laps };
}

u64 nt_timer_read(struct nt_timer *timer, u64 ticks)
{
	u64 period = timer->stream->timer_period;

	if (period && ticks + timer->laps + period / 2 < timer->ticks)
		timer->laps += period;
	timer->ticks = ticks + timer->laps;
	return timer->ticks;
}

static bool is_ntrace(const struct stream *stream)
{
	return !strcasecmp(stream->info.protocol, ntrace_protocol.name);
}

/* Returns the highest time. */
static u64 take_samples(struct stream *stream)
{
	struct span span = { stream, 0, stream->bytes.size };
	size_t distance = span.end / (NR_SAMPLES + stream->clock.count) + 1;
	u64 ticks, highest = 0;

	for (; span.start < span.end; span.start += distance) {
		span.start = nt_find_sync(span);
		if (span.start == span.end || !nt_read_sync_time(span, &ticks))
			continue;
		*vec_push(&stream->timer_samples) = (struct timer_sample){ span.start, ticks, 0 };
		highest = max(highest, ticks);
	}
	return highest;
}

/* If the timer's width is unknown, the highest time shows it: the top bit is set before a wrap. */
static void count_laps(struct stream *stream, u64 highest)
{
	u64 bits = stream->info.time_bits ?: 64 - (u64)__builtin_clzll(highest | 1);
	struct nt_timer timer = { .stream = stream };

	if (bits > MOST_TIMER_BITS || (bits < LEAST_TIMER_BITS && !stream->info.time_bits))
		return;
	stream->timer_period = BIT(bits);
	vec_for_each(sample, &stream->timer_samples) {
		nt_timer_read(&timer, sample->ticks);
		sample->laps = timer.laps;
	}
}

/*
 * Unwraps backwards from the last pair. The recorder takes that soon after the trace ends, and
 * takes many pairs for each wraparound.
 */
static void unwrap_clock_pairs(struct stream *stream)
{
	const struct timer_sample *last = vec_last(&stream->timer_samples);
	struct clock_pair *pairs = stream->clock.items, *pair = vec_last(&stream->clock);
	u64 period = stream->timer_period, bits = stream->info.time_bits;

	pair->trace = last->ticks + last->laps + sign_extend(pair->trace - last->ticks, bits);
	for (; pair > pairs; pair--)
		pair[-1].trace = pair->trace - sign_extend(pair->trace - pair[-1].trace, bits);
	stream->clock_is_unwrapped = true;
	if (vec_last(&stream->clock)->trace - pairs->trace > period / 2)
		notice("%s: its timer of %llu bits may have gone round unseen; if its hart sent nothing for half a lap, times are off by whole laps",
		       stream->name, bits);
}

/* Without clock pairs, a hart that began just after another's timer wrapped must not come first. */
static void follow_wrap(struct stream *stream, const struct stream *wrapped)
{
	u64 period = wrapped->timer_period;

	if (stream->timer_samples.items->ticks + period / 2 >= wrapped->timer_samples.items->ticks)
		return;
	stream->timer_period = period;
	vec_for_each(sample, &stream->timer_samples)
		sample->laps += period;
}

void nt_survey_timers(struct capture *capture)
{
	const struct stream *wrapped = NULL;

	vec_for_each(stream, &capture->streams) {
		if (!is_ntrace(stream))
			continue;
		count_laps(stream, take_samples(stream));
		if (!stream->timer_period || !stream->timer_samples.count)
			continue;
		if (stream->clock.count && stream->info.time_bits)
			unwrap_clock_pairs(stream);
		else if (vec_last(&stream->timer_samples)->laps)
			wrapped = stream;
	}
	vec_for_each(stream, &capture->streams)
		if (wrapped && stream->timer_samples.count && !stream->clock.count)
			follow_wrap(stream, wrapped);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/protocol/pt/guests.h"
#include "lib/protocol/pt/sync.h"

/* Twice the longest distance between two PSBs of a known processor. */
#define MAX_SEARCH   (128 * KIB)
#define FIRST_SEARCH (8 * KIB)

static bool read_tsc(struct span span, u64 *ticks)
{
	struct pt_status status = pt_read_status(span);

	*ticks = status.tsc;
	return status.has_tsc;
}

/* Moves @sync on to the next PSB, and reads its time. */
static bool read_next(const struct stream *stream, size_t *sync, u64 *ticks)
{
	size_t end = min(stream->bytes.size, *sync + (size_t)MAX_SEARCH);

	*sync = pt_next_sync((struct span){ stream, *sync, end });
	return *sync < end && read_tsc((struct span){ stream, *sync, stream->bytes.size }, ticks);
}

static bool read_previous(const struct stream *stream, size_t sync, u64 *ticks)
{
	for (size_t distance = FIRST_SEARCH; distance <= MAX_SEARCH; distance *= 4) {
		struct span span = { stream, sync - min(sync, distance), sync };
		size_t last = sync;

		for (span.start = pt_find_sync(span); span.start < sync;
		     span.start = pt_next_sync(span))
			last = span.start;
		if (last < sync)
			return read_tsc((struct span){ stream, last, sync }, ticks);
	}
	return false;
}

/* A TSC is rejected only if two other sync points agree with each other, and not with it. */
struct tsc_range pt_possible_times(const struct stream *stream, size_t sync)
{
	const struct tsc_range any = { 0, U64_MAX };
	size_t ahead = sync;
	u64 previous, next, later;

	if (!read_next(stream, &ahead, &next))
		return any;
	if (read_previous(stream, sync, &previous))
		return previous > next ?
			       any :
			       (struct tsc_range){ previous - min(previous, PT_MAX_OVERSHOOT),
						   next + PT_MAX_OVERSHOOT };
	if (!read_next(stream, &ahead, &later) || later < next)
		return any;
	return (struct tsc_range){ 0, later + PT_MAX_OVERSHOOT };
}

bool pt_sync_time(struct span span, u64 *ticks)
{
	return read_tsc(span, ticks) &&
	       is_possible_time(pt_possible_times(span.stream, span.start), *ticks);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/stack/quick-clock.h"

/* So that a distance along the line and a whole run together fit in 32 bits. */
#define MAX_LENGTH BIT(31)

struct quick_clock read_clock(u64 earliest, struct moment *now, struct time_cursor *cursor,
			      u64 instructions, u64 position)
{
	const struct time_line *line = &cursor->line;

	time_cursor_seek(cursor, now, position);
	/*
	 * The thread may come from a CPU that is ahead, and a line of seconds overflows the rate.
	 */
	if (unlikely(now->time < earliest ||
		     linear_clock_advance(&line->time, line->end - line->start) > U32_MAX ||
		     line->end - line->start > MAX_LENGTH))
		return (struct quick_clock){ { instructions, max(earliest, now->time) },
					     .position = position };
	return (struct quick_clock){
		.start = { instructions - (position - line->start), line->time.start },
		.rate = line->time.whole << RATE_SHIFT | line->time.fraction,
		.length = line->end - line->start,
		.position = line->start,
	};
}

/*
 * Gives the same as read_clock(), more quickly: with cycle counts, nearly every call edge lies on a
 * new line. Only the time is worked out, and @cursor's own line is left behind for the next seek to
 * load. Inlined, this would take registers from the loop over the call edges.
 */
__attribute__((noinline)) struct quick_clock next_clock(u64 earliest, struct moment *now,
							struct time_cursor *cursor,
							u64 instructions, u64 position)
{
	const struct time_point *next = cursor->next;
	u64 from, to, length;

	if (unlikely(position <= cursor->line.end || !cursor->timed || now->stream->clock.count))
		return read_clock(earliest, now, cursor, instructions, position);
	while (next->position < position)
		next++;
	from = max(now->time, next[-1].ticks);
	to = max(from, next->ticks);
	length = next->position - next[-1].position;
	if (unlikely(from < earliest || to - from > U32_MAX || length > MAX_LENGTH))
		return read_clock(earliest, now, cursor, instructions, position);
	cursor->next = next;
	return (struct quick_clock){
		.start = { instructions - (position - next[-1].position), from },
		.rate = (((to - from) << RATE_SHIFT) + length - 1) / length,
		.length = length,
		.position = next[-1].position,
	};
}

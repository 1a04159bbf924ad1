/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads a thread's time at each call edge with one multiplication. */
#ifndef SPT_LIB_STACK_QUICK_CLOCK_H
#define SPT_LIB_STACK_QUICK_CLOCK_H

#include "lib/stack/frames.h"

/* A thread's clocks along the present line of the time curve. */
struct quick_clock {
	cost_pair start;
	u64 rate;     /* of its time, in fixed point */
	u64 length;   /* in instructions */
	u64 position; /* of the start */
};

/*
 * Both move @now on to @position, and give the clocks from there on. There the thread has run so
 * many @instructions, and its time is not before @earliest.
 */
struct quick_clock read_clock(u64 earliest, struct moment *now, struct time_cursor *cursor,
			      u64 instructions, u64 position);
struct quick_clock next_clock(u64 earliest, struct moment *now, struct time_cursor *cursor,
			      u64 instructions, u64 position);

/*
 * The clock for the call edges of @run, which begins at @now after so many @instructions of its
 * thread. @origin is what an edge's instructions would be at the clock's start.
 */
static inline struct quick_clock start_clock(const struct path_ref_run *run, struct moment *now,
					     u64 instructions, u64 earliest, u32 *origin)
{
	struct quick_clock clock =
		read_clock(earliest, now, run->cursor, instructions, now->position);

	*origin = run->first->before - (now->position - clock.position);
	return clock;
}

/* The clocks at the edge with these @instructions, which is not before the last that was read. */
static __always_inline cost_pair clock_at(struct quick_clock *clock, u32 *origin, u32 instructions,
					  u64 earliest, struct moment *now,
					  struct time_cursor *cursor)
{
	u64 along = instructions - *origin;

	if (unlikely(along > clock->length)) {
		u64 position = clock->position + along;

		*clock = next_clock(earliest, now, cursor, clock->start[0] + along, position);
		along = position - clock->position;
		*origin = instructions - along;
	}
	return clock->start + (cost_pair){ along, clock->rate * along >> RATE_SHIFT };
}

#endif

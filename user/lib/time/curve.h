/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Interpolates the time between timestamps over the instructions of a batch. The result is a
 * piecewise linear curve from position (instruction count) to time. Where the thread waits, time
 * jumps while the position stays the same.
 */
#ifndef SPT_LIB_TIME_CURVE_H
#define SPT_LIB_TIME_CURVE_H

#include "lib/trace/moment.h"

enum bound_kind {
	BOUND_TIMESTAMP,
	BOUND_WAIT,	     /* tracing was off, trace was lost or the CPU slept */
	BOUND_POSSIBLE_WAIT, /* likewise, unless a BOUND_WAIT already explains the time */
};

/* A time from the trace, with the first and the last position at which it can have occurred. */
struct time_bound {
	u64 first;
	u64 last;
	u64 ticks;
	u64 cycles;
	enum bound_kind kind;
	/*
	 * Set if this bound and the next are the first and last of several periodic timestamps
	 * between the same two branches.
	 */
	bool opens_pair;
};

struct time_point {
	u64 position;
	u64 ticks;
	u64 cycles;
};

/* How far apart the timestamps of running code are: a count for each power of two, in time. */
struct timestamp_spacing {
	u64 by_log2[64];
};

/* At most two points share a position. Their cycles count from the start of the batch. */
struct time_curve {
	VEC(struct time_point) points;
	VEC(u64) event_positions; /* of each of the batch's events, and then of its end */
	struct timestamp_spacing spacing;
};

/* One interval of a batch. Its bounds are in order, and none of their clocks runs backwards. */
struct time_interval {
	const struct time_bound *bounds;
	size_t count;
	u64 end;	  /* the position at which it ends */
	bool has_waits;	  /* some bound is a wait */
	bool extrapolate; /* nothing follows, so time may run on past the last timestamp */
};

void time_curve_begin(struct time_curve *curve, struct time_point start);
void time_curve_extend(struct time_curve *curve, const struct time_interval *interval);
void time_curve_end(struct time_curve *curve);
void time_curve_free(struct time_curve *curve);

/* Moves a moment along a curve. */
struct time_cursor {
	const struct time_point *next; /* where @line ends */
	struct time_line line;
	u64 earlier_cycles; /* of the stream, before this batch */
	bool timed;	    /* if false, only the cycles are valid */
};

/* Puts @now at the start of @curve. If that is NULL, the clocks never move. */
void time_cursor_begin(struct time_cursor *cursor, const struct time_curve *curve, bool timed,
		       u64 earlier_cycles, struct moment *now);
/* Loads the line of the curve that leads to @position, which is past the current line's end. */
void time_cursor_load(struct time_cursor *cursor, struct moment *now, u64 position);
/* The end of the wait at @now's position, or @now itself if there is no wait. */
struct time_point time_cursor_wait_end(const struct time_cursor *cursor, const struct moment *now);
/* The straight line between two moments of a stream. */
void time_line_between(struct time_line *line, const struct moment *from, const struct moment *to);

/* Moves on to the moment at which the flow comes to @position, before any wait there. */
static inline void time_cursor_seek(struct time_cursor *cursor, struct moment *now, u64 position)
{
	if (position > cursor->line.end)
		time_cursor_load(cursor, now, position);
	moment_run(now, position - now->position);
}

static inline void time_cursor_pass_wait(struct time_cursor *cursor, struct moment *now)
{
	if (now->position == cursor->line.end)
		time_cursor_load(cursor, now, now->position + 1);
}

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Where and when something ran, and how the clocks move on from there. */
#ifndef SPT_LIB_TRACE_MOMENT_H
#define SPT_LIB_TRACE_MOMENT_H

#include "lib/image/image.h"

#define RATE_SHIFT 32

/* A clock that moves evenly with the instructions. Reading it takes no division. */
struct linear_clock {
	u64 start;
	/* How far it moves with each instruction, in fixed point. */
	u64 whole;
	u64 fraction;
};

/* The three clocks between two positions. A position counts the instructions of a batch. */
struct time_line {
	u64 start;
	u64 end;
	struct linear_clock time;
	struct linear_clock ticks;
	struct linear_clock cycles;
};

/* Within a stream, the three clocks never run backwards. */
struct moment {
	const struct stream *stream;
	const struct thread *thread;
	const struct space *space;
	bool hidden; /* the selection leaves the thread out */
	bool timed;
	bool is_running; /* selected code ran last and did not halt, so a jump in time is a stall */
	u64 time;	 /* on the sideband's clock */
	u64 ticks;	 /* on the stream's */
	u64 cycles;	 /* since the stream began */
	/* Valid for the steps delivered with this moment, until the view returns. May be NULL. */
	const struct time_line *line;
	u64 position;
};

static inline u64 linear_clock_advance(const struct linear_clock *clock, u64 instructions)
{
	return clock->whole * instructions + (clock->fraction * instructions >> RATE_SHIFT);
}

static inline u64 linear_clock_read(const struct linear_clock *clock, u64 instructions)
{
	return clock->start + linear_clock_advance(clock, instructions);
}

/* The time after @instructions of the steps delivered with @now have run. */
static inline u64 moment_time_after(const struct moment *now, u64 instructions)
{
	if (!now->line)
		return now->time;
	return linear_clock_read(&now->line->time, now->position + instructions - now->line->start);
}

static inline u64 moment_ticks_after(const struct moment *now, u64 instructions)
{
	if (!now->line)
		return now->ticks;
	return linear_clock_read(&now->line->ticks,
				 now->position + instructions - now->line->start);
}

static inline u64 moment_cycles_after(const struct moment *now, u64 instructions)
{
	if (!now->line)
		return now->cycles;
	return linear_clock_read(&now->line->cycles,
				 now->position + instructions - now->line->start);
}

/* Advances the clocks over @instructions of the steps delivered with @now. */
static inline void moment_run(struct moment *now, u64 instructions)
{
	const struct time_line *line = now->line;

	now->position += instructions;
	if (!line)
		return;
	now->time = linear_clock_read(&line->time, now->position - line->start);
	now->ticks = linear_clock_read(&line->ticks, now->position - line->start);
	now->cycles = linear_clock_read(&line->cycles, now->position - line->start);
}

/* For looking up code that changes. */
static inline u64 known_time(const struct moment *now)
{
	return now->timed ? now->time : UNKNOWN_TIME;
}

/* Converts @ticks of @now's stream to the sideband's clock, which most streams already use. */
static inline u64 stream_time_of(const struct moment *now, u64 ticks)
{
	return now->stream->clock.count ? stream_time(now->stream, ticks) : ticks;
}

/* Damaged trace may give a time that is too early. */
static inline void moment_advance(struct moment *now, u64 ticks)
{
	if (ticks < now->ticks)
		return;
	now->timed = true;
	now->ticks = ticks;
	now->time = max(now->time, stream_time_of(now, ticks));
}

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_NTRACE_PARSE_H
#define SPT_LIB_PROTOCOL_NTRACE_PARSE_H

#include "lib/flow/protocol.h"
#include "lib/protocol/ntrace/message.h"

/* Indexes of the protocol's clock_problems. */
enum nt_problem {
	NT_UNKNOWN_MESSAGES,
	NT_TIME_BEHIND,
	NT_WRAP_GUESSED,
	NT_RAN_GUEST,
};

/* The part of the first pass's state that nt_scan() also updates. */
struct nt_progress {
	struct nt_reader reader;
	const u8 *base;
	struct segment *segment;
	bool timed;
	u64 count;	       /* halfwords since the last trace event */
	u64 spent;	       /* halfwords before that */
	const u8 *last_branch; /* the message that a RepeatBranch would repeat, or NULL */
};

/*
 * Whether @halfwords and @bits more would still fit in a distance, a position and the segment's
 * budget. Each branch bit stands for at least one halfword of code.
 */
static inline bool nt_has_headroom(const struct nt_progress *progress, u128 halfwords, u128 bits)
{
	const struct segment *segment = progress->segment;

	return progress->count + halfwords < BIT(30) &&
	       2 * (progress->spent + progress->count + halfwords) <= segment->budget &&
	       segment->end + BIT_WIDTH * bits <= min(BIT(31), segment->budget);
}

void nt_parse(struct span span, size_t until, struct segment *segment);

/*
 * Takes the common messages of a running hart, and stops before any other. It only saves time: the
 * result is that of taking them one by one, which is what happens where it is not accelerated.
 */
void nt_scan(struct nt_progress *progress);

/* Counts the wraparounds ("laps") of a timer, so that a stream's times keep rising. */

/* A reading of the timer, and the ticks of the laps before it. */
struct nt_timer {
	const struct stream *stream;
	u64 ticks; /* with the laps */
	u64 laps;
};

/* Fills in the period and the samples of each N-Trace stream, and unwraps its clock pairs. */
void nt_survey_timers(struct capture *capture);

/* For the times from the start of @span on. */
struct nt_timer nt_timer_at(struct span span);
/* Takes the next raw time from the trace, and returns it with the laps added. */
u64 nt_timer_read(struct nt_timer *timer, u64 ticks);

/* The raw time, without laps, of the sync message that @span starts with. */
bool nt_read_sync_time(struct span span, u64 *ticks);

#endif

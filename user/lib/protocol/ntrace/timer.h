/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Counts the wraparounds ("laps") of a timer, so that a stream's times keep rising. */
#ifndef SPT_LIB_PROTOCOL_NTRACE_TIMER_H
#define SPT_LIB_PROTOCOL_NTRACE_TIMER_H

#include "lib/flow/protocol.h"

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

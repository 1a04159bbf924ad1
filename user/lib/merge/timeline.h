/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Decodes a trace, merges its streams by time and feeds them to a view. */
#ifndef SPT_LIB_MERGE_TIMELINE_H
#define SPT_LIB_MERGE_TIMELINE_H

#include "lib/base/heap.h"
#include "lib/merge/chunker.h"
#include "lib/merge/view.h"
#include "lib/trace/gap-log.h"

struct totals {
	u64 instructions;
	u64 notes;
	u64 bytes;
	u64 streams;
	u64 cycles;
	u64 first_time; /* UNKNOWN_TIME if there is none */
	u64 last_time;
};

struct timeline {
	const struct trace *trace;
	struct selection selection;
	unsigned int nr_threads;
	struct view *view; /* NULL to count only */
	bool quiet;	   /* do not report gaps and clock problems; another run does */
	bool is_cut_short; /* the view may set this to end timeline_run() early */
	bool hides_gaps;   /* pass gaps to the view, but do not log them */
	/* Optional. Called with the number of bytes decoded, and with 0 of 0 at the end. */
	void (*progress)(u64 done, u64 total);
	/* timeline_run() fills in the rest. */
	struct merger *merger; /* while it runs */
	struct flow flow;
	bool has_cycles; /* as far as it has been decoded */
	struct totals totals;
	/*
	 * The median time between timestamps, or 0. A view with path_refs() must set
	 * needs_spacing to get it.
	 */
	u64 timestamp_spacing;
	struct gap_log gaps;
};

/* Ends with the summary of the gaps, but leaves gap_log_conclude() to the caller. */
int timeline_run(struct timeline *timeline);
void timeline_free(struct timeline *timeline);

enum merge_state {
	MERGE_GOES_ON,
	MERGE_ENDED,
	MERGE_FAILED,
};

/* The functions below let a caller run the timeline one step at a time. */
void timeline_start(struct timeline *timeline);
/* Optional. Otherwise the view begins just before its first other callback. */
void timeline_begin_view(struct timeline *timeline);
/* Delivers at most one chunk of each stream, and perhaps nothing. */
enum merge_state timeline_step(struct timeline *timeline);
/*
 * The time and the stream's index of the earliest thing that is yet to be delivered, or less. Within a
 * view's callback, it leaves out the rest of the present chunk.
 */
struct heap_entry timeline_horizon(const struct timeline *timeline);
/* Optional, after the last step: ends the view, and sums up the gaps. */
void timeline_conclude(struct timeline *timeline);
void timeline_stop(struct timeline *timeline);

#endif

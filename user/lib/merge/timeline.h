/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Decodes a trace, merges its streams by time and feeds them to a view. */
#ifndef SPT_LIB_MERGE_TIMELINE_H
#define SPT_LIB_MERGE_TIMELINE_H

#include "lib/capture/ftrace-events.h"
#include "lib/merge/chunker.h"
#include "lib/trace/gap-log.h"
#include "lib/time/bounds.h"

/* Some path references of a batch, and the times in them. */
struct path_ref_run {
	const u32 *first;
	const u32 *end;
	enum branch_rules rules;
	struct path_summaries *summaries;
	struct time_cursor *cursor;
};

struct timeline;

/* Any member may be NULL. */
struct view {
	/* Called once, just before the first of the other callbacks. */
	void (*begin)(struct view *view, const struct timeline *timeline);
	/* @now is when the first step begins; moment_run() gives the times of the rest. */
	void (*steps)(struct view *view, const struct moment *now, const struct step *steps,
		      size_t count);
	/*
	 * Optional. Receives whole cached paths in place of most steps, which is much faster. Moves
	 * @now on to the end of the run. Each thread's flow stays in order, but threads run ahead
	 * of each other, and cycles are counted late.
	 */
	void (*path_refs)(struct view *view, struct moment *now, struct path_ref_run *run);
	/*
	 * A view with path_refs() must provide @functions, in which the calls and returns of cached
	 * paths are looked up.
	 */
	struct functions *functions;
	struct path_extras *path_extras;
	/* Before each step of timeline_run(), where the view may save a checkpoint. */
	void (*pause)(struct view *view, struct timeline *timeline);
	/* An enable, a disable, an interrupt or a note. */
	void (*event)(struct view *view, const struct moment *now, const struct flow_event *event);
	void (*gap)(struct view *view, const struct moment *now, const struct gap *gap);
	/* Called only if the view has begun. */
	void (*end)(struct view *view);
	/* An ftrace event or a marker, at its place. Its thread may be one that is not traced. */
	void (*ftrace)(struct view *view, const struct moment *now,
		       const struct ftrace_event *event);
	/* Use the time of the latest timing packet, instead of interpolating between packets. */
	bool packet_times;
	bool ignores_order; /* threads may run ahead of each other even after timeline_restore() */
	bool needs_spacing; /* see timeline.timestamp_spacing */
};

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
/* Delivers at most one chunk, and perhaps nothing. */
enum merge_state timeline_step(struct timeline *timeline);
/* Optional, after the last step: ends the view, and sums up the gaps. */
void timeline_conclude(struct timeline *timeline);
void timeline_stop(struct timeline *timeline);

#endif

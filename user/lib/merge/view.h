/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What receives a decoded trace from the timeline. Every listing, profile and export is a view. */
#ifndef SPT_LIB_MERGE_VIEW_H
#define SPT_LIB_MERGE_VIEW_H

#include "lib/capture/ftrace-events.h"
#include "lib/time/bounds.h"

/* Some path references of a batch, and the times in them. */
struct path_ref_run {
	const struct path_ref *first;
	const struct path_ref *end; /* has the block that follows */
	const struct path_summaries *summaries;
	/* The batch's call edges, if the view needs them, and which of those are in the run. */
	const struct call_edge *edges;
	u32 first_edge;
	u32 end_edge;
	u32 index; /* among the runs of the batch */
	struct time_cursor *cursor;
	const void *partial; /* of the whole chunk, if there is one; see struct chunk_view */
};

static inline u64 run_instructions(const struct path_ref_run *run)
{
	return instructions_between(run->first, run->end);
}

/* From the start of the run to the end of the block that @edge leaves. */
static inline u32 edge_instructions(const struct path_ref_run *run, const struct call_edge *edge)
{
	return edge->instructions - (u32)run->first->before;
}

struct timeline;
struct view;

/*
 * The part of a view that runs on the decoding threads. It reduces the path references of a chunk to
 * a partial result, which the view's path_refs() then gets with each run, and has only to stitch on.
 */
struct chunk_view {
	size_t scratch_size; /* of each thread's own state, which is zeroed at first */
	size_t partial_size; /* likewise; one is used for many chunks in turn */
	/* Optional. Returns false if there is to be no partial result for this chunk. */
	bool (*begin)(struct view *view, void *partial);
	/* Called for each run in order, with a moment that has only its clocks. */
	void (*path_refs)(struct view *view, void *scratch, void *partial, struct moment *now,
			  const struct path_ref_run *run);
	/* Optional. After the last run. */
	void (*end)(void *scratch, void *partial);
	/* These free what the two hold, but not the two themselves. */
	void (*free_scratch)(void *scratch);
	void (*free_partial)(void *partial);
};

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
	/* These three are optional, and only for a view with path_refs(). */
	const struct chunk_view *by_chunk;
	struct view *by_chunk_view; /* what that belongs to, if this view only passes the runs on */
	struct path_extras *path_extras;
	/* Before each step of timeline_run(), where the view may save a checkpoint. */
	void (*pause)(struct view *view, struct timeline *timeline);
	/* An enable, a disable, an interrupt or a note. */
	void (*event)(struct view *view, const struct moment *now, const struct flow_event *event);
	void (*gap)(struct view *view, const struct moment *now, const struct gap *gap);
	/* Called only if the view has begun. */
	void (*end)(struct view *view);
	/*
	 * An ftrace event or a marker, at its place. Its thread may be one that is not traced. @event
	 * lasts only for the call; see ftrace_event_keep().
	 */
	void (*ftrace)(struct view *view, const struct moment *now,
		       const struct ftrace_event *event);
	u32 max_threads; /* if the view cannot keep up with more, which would only take memory */
	/* Use the time of the latest timing packet, instead of interpolating between packets. */
	bool packet_times;
	bool ignores_order; /* threads may run ahead of each other even after timeline_restore() */
	bool steps_run_ahead; /* they may do so with steps too, as far as their next event */
	bool needs_edges;     /* with its path references */
	bool ignores_calls;   /* even the summaries of paths need no edges */
	bool needs_spacing;   /* see timeline.timestamp_spacing */
};

#endif

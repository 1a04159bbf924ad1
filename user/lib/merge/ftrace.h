/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Hands a capture's ftrace events to a view, each at its place in the flow. */
#ifndef SPT_LIB_MERGE_FTRACE_H
#define SPT_LIB_MERGE_FTRACE_H

#include "lib/base/heap.h"
#include "lib/trace/names.h"
#include "lib/merge/timeline.h"

struct ftrace_merger {
	const struct trace *trace;
	const struct selection *selection;
	struct names names;
	struct ftrace_reader reader;
	bool has_events;
	/* By stream: the indices of the selected events that have not been taken. */
	size_t *next_of_stream;
	size_t *end_of_stream;
	struct heap loose; /* the streams, by the time of their next event or of one taken since */
	struct table strangers; /* threads that are not traced, by tid */
};

/* For a timeline without a view, the event merger has no events and costs nothing. */
void ftrace_init(struct ftrace_merger *merger, const struct timeline *timeline);
void ftrace_free(struct ftrace_merger *merger);

/* Whether ftrace_merge() may have events for a chunk of @stream from the time @from until @until. */
bool ftrace_has_events(struct ftrace_merger *merger, const struct stream *stream, u64 from,
		       u64 until);
/* Adds the events of @chunk's CPU and time to @batch, as FLOW_FTRACE. Chunks come in order. */
void ftrace_merge(struct ftrace_merger *merger, const struct chunk *chunk,
		  struct flow_batch *batch);

/* The time of the first "loose" event, one that no batch has taken, or U64_MAX. */
u64 ftrace_loose_time(struct ftrace_merger *merger);
/* Takes that event and returns its handle. Call only when no later batch can cover its time. */
u64 ftrace_take_loose(struct ftrace_merger *merger, const struct stream **stream);

/* @handle is that of a FLOW_FTRACE event. @track is the present moment of the event's stream. */
void ftrace_deliver(struct ftrace_merger *merger, u64 handle, const struct moment *track,
		    struct view *view);

#endif

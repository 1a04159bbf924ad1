/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Finds where in a batch an ftrace event happened. The event's time is exact, but that only places
 * it between two of the trace's timestamps. So it is attached to an "anchor" in that range: a place
 * where the kernel read ftrace's clock, or where execution left the traced code for a system call
 * or an interrupt.
 */
#ifndef SPT_LIB_EVENTS_ANCHORS_H
#define SPT_LIB_EVENTS_ANCHORS_H

#include "lib/capture/ftrace-events.h"
#include "lib/flow/flow.h"
#include "lib/trace/names.h"

/* A position in a batch: just before the event and the step with these indexes. */
struct spot {
	u32 event;
	u32 step;
};

struct anchors {
	VEC(struct time_spot) timestamps;
	VEC(struct anchor) list;
	size_t first; /* anchors before this index are too early for any further event */
	struct spot latest;
	struct spot end;
};

void anchors_find(struct anchors *anchors, const struct flow_batch *batch,
		  const struct stream *stream, struct names *names);
/* Must be called in order of time; the results never go backwards. Sets event->approximate. */
struct spot anchors_place(struct anchors *anchors, struct ftrace_event *event);
void anchors_free(struct anchors *anchors);

#endif

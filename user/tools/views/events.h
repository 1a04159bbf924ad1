/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* "spt decode --json": the library's events, one object a line. */
#ifndef SPT_TOOLS_VIEWS_EVENTS_H
#define SPT_TOOLS_VIEWS_EVENTS_H

#include "lib/iter/iter.h"
#include "tools/views/samples.h"

enum event_detail {
	EVENTS_CALLS,
	EVENTS_BRANCHES,
	EVENTS_INSTRUCTIONS,
	EVENTS_ADDRESSES,
};

/* For the iterator's options. */
u32 event_kinds(enum event_detail detail);
/* Runs @iter to its end. */
int show_events(struct iter *iter, enum event_detail detail, const struct view_options *options);
/* Returns how many it has shown. */
u64 show_sample_events(const struct trace *trace, const struct selection *selection,
		       const struct view_options *options);

#endif

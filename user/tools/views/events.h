/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* "spt decode --json": the library's events, one object a line. */
#ifndef SPT_TOOLS_VIEWS_EVENTS_H
#define SPT_TOOLS_VIEWS_EVENTS_H

#include "lib/iter/iter.h"
#include "tools/views/views.h"

/* For the iterator's options. */
u32 event_kinds(enum listing_kind shown);
/* Runs @iter to its end. */
int show_events(struct iter *iter, enum listing_kind shown, const struct view_options *options);
/* Returns how many it has shown. */
u64 show_sample_events(const struct trace *trace, const struct selection *selection,
		       const struct view_options *options);

#endif

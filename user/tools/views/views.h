/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The ways to show a trace. Each serves every protocol and source. */
#ifndef SPT_TOOLS_VIEWS_VIEWS_H
#define SPT_TOOLS_VIEWS_VIEWS_H

#include "lib/merge/timeline.h"

struct view_options {
	bool raw_ticks;
	bool source;
};

/* The caller frees the result. */
struct view *calls_view(const struct view_options *options);
struct view *branches_view(const struct view_options *options);
struct view *insns_view(const struct view_options *options);
struct view *ips_view(const struct view_options *options);

/* What a listing has a line for, in the order of the words of --show. */
enum listing_kind {
	LIST_CALLS,
	LIST_BRANCHES,
	LIST_INSTRUCTIONS,
	LIST_ADDRESSES,
};

struct last_request {
	struct view *(*create)(const struct view_options *options);
	struct view_options options;
	enum listing_kind kind;
	u64 count;
	bool takes_path_refs; /* for the flow before the selection's tail */
};

/* Shows the last @request->count items of that kind in each stream, with an inner view for each. */
struct view *last_view(const struct last_request *request);

/* For a timeline that has run. */
void show_stat(const struct timeline *timeline, const struct view_options *options);
/* Adds the samples' totals to the output of show_stat(). */
void show_sample_stat(const struct samples *samples, u64 nr_selected);

/* Both return the bytes that they went through, and add to @gaps. */
u64 show_packets(const struct trace *trace, const struct stream *only, struct gap_log *gaps);
u64 show_packet_counts(const struct trace *trace, const struct stream *only, struct gap_log *gaps);

#endif

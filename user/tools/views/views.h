/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The ways to show a trace. Each serves every protocol and source. */
#ifndef SPT_TOOLS_VIEWS_VIEWS_H
#define SPT_TOOLS_VIEWS_VIEWS_H

#include "lib/iter/iter.h"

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

/* Tells the user how to get symbols, if functions without any account for much of the cost. */
void mention_missing_symbols(const struct functions *functions);

/*
 * The most blocks that --last holds for each stream, which takes up to 140 MB. A limit is needed
 * because a loop may run for any length of time between two calls.
 */
#define MAX_HELD BIT(19)

/* Returns how many calls, branches or instructions @step has, according to @kind. */
u64 step_weight(struct names *names, enum listing_kind kind, const struct step *step);
/* Sets the tail of @selection that --last needs, unless all of the trace has to be listed. */
void select_tail(const struct trace *trace, const struct last_request *request,
		 struct selection *selection);

/* For "spt decode --json": the kinds of event to ask the iterator for. */
u32 event_kinds(enum listing_kind shown);
/* Runs @iter to its end, and shows its events as JSON. */
int show_events(struct iter *iter, enum listing_kind shown, const struct view_options *options);
/* The same for samples. Returns how many it has shown. */
u64 show_sample_events(const struct trace *trace, const struct selection *selection,
		       const struct view_options *options);

#endif

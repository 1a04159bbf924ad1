/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the listings for people share: the columns that begin each line, and names. */
#ifndef SPT_VIEWS_LISTING_H
#define SPT_VIEWS_LISTING_H

#include "base/output.h"
#include "timeline/names.h"
#include "timeline/timeline.h"
#include "views/source.h"

#define LISTING_PREFIX_SIZE 192

struct listing {
	struct view view;
	bool raw_ticks;
	bool shows_source;
	/* From listing_begin() on. */
	const struct trace *trace;
	struct names names;
	struct source_column source;
	bool shows_cycles;
	/* The last prefix, which most lines repeat. */
	struct moment prefix_moment;
	size_t prefix_size;
	u64 prefix_time; /* as it shows it */
	/* Where in it those two numbers end. */
	size_t time_digits;
	size_t cycle_digits;
	char prefix[LISTING_PREFIX_SIZE];
};

void listing_begin(struct listing *listing, const struct timeline *timeline);
/* @columns follow those of the prefix. */
void listing_heading(const struct listing *listing, const char *columns);
void listing_end(struct view *view);

/* Time, cycles, CPU and thread. */
char *put_prefix(char *at, struct listing *listing, const struct moment *now);
/* A length of time on the sideband's clock, in the listing's unit. */
u64 listing_duration(const struct listing *listing, u64 from, u64 to);
char *put_note(char *at, const struct note *note);
char *put_gap(char *at, const struct gap *gap);
char *put_ftrace(char *at, const struct ftrace_event *event);

/* Each shows its argument as a line of its own, after the prefix. */
void listing_note(struct view *view, const struct moment *now, const struct note *note);
void listing_gap(struct view *view, const struct moment *now, const struct gap *gap);
void listing_ftrace(struct view *view, const struct moment *now, const struct ftrace_event *event);

static inline struct listing *to_listing(struct view *view)
{
	return (struct listing *)view;
}

static inline char *put_place(char *at, struct place place)
{
	if (!place.symbol)
		return put_text(at, "[unknown]");
	at = put_bytes(at, place.symbol->name, place.symbol->name_length);
	return place.offset ? put_hex(put_text(at, "+0x"), place.offset) : at;
}

#endif

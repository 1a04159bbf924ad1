/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Shared by the text listings: the columns that begin each line, and symbol names. */
#ifndef SPT_TOOLS_VIEWS_LISTING_H
#define SPT_TOOLS_VIEWS_LISTING_H

#include "console/output.h"
#include "lib/trace/names.h"
#include "tools/views/source.h"
#include "tools/views/views.h"

#define LISTING_PREFIX_SIZE 192
#define SHORT_PREFIX_SIZE   64
#define LOW_DIGITS	    4
#define LOW_DIGITS_RANGE    10000

/* A number in the prefix. From one line to the next, mostly only its low digits change. */
struct prefix_number {
	/* The range of values that differ from it only in the low digits. */
	u64 first;
	u64 count;
	size_t offset; /* of the low digits */
};

struct listing {
	struct view view;
	bool raw_ticks;
	bool shows_source;
	/* From listing_begin() on. */
	const struct trace *trace;
	struct names names;
	struct source_column source;
	bool shows_cycles;
	bool shows_ticks;
	/* The last prefix that was made in full, and what it shows. */
	const struct stream *stream;
	const struct thread *thread;
	bool timed;
	struct prefix_number time;
	struct prefix_number cycles;
	size_t prefix_size;
	char prefix[LISTING_PREFIX_SIZE];
	char low_digits[LOW_DIGITS_RANGE][LOW_DIGITS];
};

/* For a view of @size bytes that begins with a struct listing. The caller adds its callbacks. */
struct view *listing_view(size_t size, const struct view_options *options);
void listing_begin(struct listing *listing, const struct timeline *timeline);
/* @columns follow those of the prefix. */
void listing_heading(const struct listing *listing, const char *columns);
void listing_end(struct view *view);

/* Time, cycles, CPU and thread. */
char *put_prefix(char *at, struct listing *listing, const struct moment *now);
/* The slow part of put_prefix_after(). */
char *put_new_prefix(char *at, struct listing *listing, const struct moment *now, u64 instructions);
char *put_note(char *at, const struct note *note);
char *put_gap(char *at, const struct gap *gap);
char *put_ftrace(char *at, const struct ftrace_event *event);

/* Shows @note as a line of its own, after the prefix. */
void listing_note(struct view *view, const struct moment *now, const struct note *note);

static inline struct listing *to_listing(struct view *view)
{
	return (struct listing *)view;
}

/* A length of time on the sideband's clock, in the listing's unit. */
static inline u64 listing_duration(const struct listing *listing, u64 from, u64 to)
{
	if (listing->shows_ticks)
		return to - from;
	return trace_nanoseconds(listing->trace, to) - trace_nanoseconds(listing->trace, from);
}

/* Updates the low digits of @number in @prefix to @value. Fails if others would change too. */
static __always_inline bool patch_number(char *prefix, const struct listing *listing,
					 const struct prefix_number *number, u64 value)
{
	if (unlikely(value - number->first >= number->count))
		return false;
	memcpy(prefix + number->offset, listing->low_digits[value - number->first], LOW_DIGITS);
	return true;
}

/* Copies the last prefix, with @time (in the displayed unit). Fails if a new one is needed. */
static __always_inline bool repeat_prefix(char *at, const struct listing *listing,
					  const struct moment *now, u64 time)
{
	if (unlikely(now->thread != listing->thread || now->stream != listing->stream ||
		     now->timed != listing->timed))
		return false;
	/* With a constant size, the compiler inlines the copy. */
	memcpy(at, listing->prefix, SHORT_PREFIX_SIZE);
	if (unlikely(listing->prefix_size > SHORT_PREFIX_SIZE))
		memcpy(at, listing->prefix, LISTING_PREFIX_SIZE);
	return patch_number(at, listing, &listing->time, time);
}

/* Writes the prefix for the moment that is @instructions after @now. */
static __always_inline char *put_prefix_after(char *at, struct listing *listing,
					      const struct moment *now, u64 instructions)
{
	u64 time = unlikely(listing->shows_ticks) ?
			   moment_ticks_after(now, instructions) :
			   trace_nanoseconds(listing->trace, moment_time_after(now, instructions));

	if (likely(repeat_prefix(at, listing, now, time) &&
		   (!listing->shows_cycles ||
		    patch_number(at, listing, &listing->cycles,
				 moment_cycles_after(now, instructions)))))
		return at + listing->prefix_size;
	return put_new_prefix(at, listing, now, instructions);
}

static inline char *put_place(char *at, struct place place)
{
	if (!place.symbol)
		return put_text(at, "[unknown]");
	at = put_bytes(at, place.symbol->name, place.symbol->name_length);
	return place.offset ? put_hex(put_text(at, "+0x"), place.offset) : at;
}

#endif

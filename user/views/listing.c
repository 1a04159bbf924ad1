// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "base/message.h"
#include "base/terminal.h"
#include "base/text.h"
#include "views/figures.h"
#include "views/listing.h"

#define TIME_WIDTH	  16
#define CYCLES_WIDTH	  12
#define THREAD_WIDTH	  24
#define NANOSECOND_DIGITS 9

void listing_begin(struct listing *listing, const struct timeline *timeline)
{
	const struct trace *trace = timeline->trace;

	listing->trace = trace;
	listing->names.graph = &timeline->flow.graph;
	listing->source.image = listing->shows_source ? &trace->image : NULL;
	listing->shows_cycles = timeline->has_cycles;
	if (!listing->raw_ticks && !trace->clock_hz && trace->origin != UNKNOWN_TIME) {
		notice("times are in ticks, because the clock's rate is unknown%s",
		       is_intel_pt(trace) ? "; give --nom-freq" : "");
		listing->raw_ticks = true;
	}
}

static char *put_colour(char *at, enum colour which)
{
	return put_text(at, colour(which));
}

static char *put_resolution(char *at, const struct listing *listing)
{
	enum unit unit = time_unit(listing->trace, listing->raw_ticks);

	if (unit == UNIT_INSTRUCTIONS)
		return at;
	return at + sprintf(at, "  (time resolution: %s)",
			    resolution_figure(listing->trace, unit, listing->shows_cycles).text);
}

void listing_heading(const struct listing *listing, const char *columns)
{
	const char *time = listing->raw_ticks ? "TICKS" : "SECONDS";
	char *at = put_colour(line_begin(), COLOUR_BOLD);

	if (listing->trace->capture.header.emulated && !listing->raw_ticks)
		time = "EMULATED SEC";
	at += sprintf(at, "#%*s ", TIME_WIDTH - 1, time);
	if (listing->shows_cycles)
		at += sprintf(at, "%*s ", CYCLES_WIDTH, "CYCLE");
	at += sprintf(at, " %-*s %s", THREAD_WIDTH, "THREAD", columns);
	line_end(put_colour(put_resolution(at, listing), COLOUR_NONE));
}

void listing_end(struct view *view)
{
	source_column_end(&to_listing(view)->source);
	names_free(&to_listing(view)->names);
}

u64 listing_duration(const struct listing *listing, u64 from, u64 to)
{
	const struct trace *trace = listing->trace;

	if (listing->raw_ticks || !trace->clock_hz)
		return to - from;
	return trace_nanoseconds(trace, to) - trace_nanoseconds(trace, from);
}

static bool shows_ticks(const struct listing *listing)
{
	return listing->raw_ticks || !listing->trace->clock_hz;
}

static u64 shown_time(const struct listing *listing, const struct moment *now)
{
	return shows_ticks(listing) ? now->ticks : trace_nanoseconds(listing->trace, now->time);
}

static char *put_time(char *at, const struct listing *listing, const struct moment *now)
{
	u64 time = shown_time(listing, now);

	if (!now->timed)
		return put_text(put_spaces(at, TIME_WIDTH - 1), "-");
	if (shows_ticks(listing))
		return put_decimal_field(at, time, TIME_WIDTH, ' ');
	at = put_decimal_field(at, time / NSEC_PER_SEC, TIME_WIDTH - 1 - NANOSECOND_DIGITS, ' ');
	*at++ = '.';
	return put_decimal_field(at, time % NSEC_PER_SEC, NANOSECOND_DIGITS, '0');
}

static char *put_thread(char *at, const struct moment *now)
{
	const struct stream *stream = now->stream;
	char *start = at;

	if (stream->info.cpu >= 0)
		at = put_text(put_decimal_field(put_text(at, "["), stream->info.cpu, 3, '0'), "] ");
	if (now->thread->tid) {
		at = put_decimal(put_text(put_text(at, now->thread->comm), "-"), now->thread->tid);
	} else if (*now->thread->comm) {
		at = put_text(at, now->thread->comm);
	} else if (stream->info.cpu < 0) {
		snprintf(at, THREAD_WIDTH + 1, "%s", basename(stream->name));
		at += strlen(make_printable(at));
	}
	return put_padding(at, start, THREAD_WIDTH);
}

static __attribute__((noinline)) void make_prefix(struct listing *listing, const struct moment *now)
{
	char *at = put_time(put_colour(listing->prefix, COLOUR_DIM), listing, now);

	listing->time_digits = at - listing->prefix;
	listing->prefix_time = shown_time(listing, now);
	at = put_text(at, " ");
	if (listing->shows_cycles) {
		at = put_decimal_field(at, now->cycles, CYCLES_WIDTH, ' ');
		listing->cycle_digits = at - listing->prefix;
		at = put_text(at, " ");
	}
	at = put_text(put_thread(put_text(at, " "), now), " ");
	listing->prefix_size = put_colour(at, COLOUR_NONE) - listing->prefix;
}

/* Adds to the number that ends at @end in the prefix. Fails if that takes another digit, or a point. */
static bool add_in_place(struct listing *listing, size_t end, u64 amount)
{
	for (; amount; amount /= 10) {
		char *digit = &listing->prefix[--end];

		if (!end || *digit < '0' || *digit > '9' || amount > U32_MAX)
			return false;
		amount += *digit - '0';
		*digit = (char)('0' + amount % 10);
	}
	return true;
}

/* From one line to the next, mostly only the last digits of the clocks change. */
static bool move_prefix_on(struct listing *listing, const struct moment *now)
{
	const struct moment *last = &listing->prefix_moment;
	u64 earlier = listing->prefix_time;

	if (now->thread != last->thread || now->stream != last->stream || now->timed != last->timed)
		return false;
	if (now->time != last->time || now->ticks != last->ticks)
		listing->prefix_time = shown_time(listing, now);
	return add_in_place(listing, listing->time_digits, listing->prefix_time - earlier) &&
	       (!listing->shows_cycles ||
		add_in_place(listing, listing->cycle_digits, now->cycles - last->cycles));
}

char *put_prefix(char *at, struct listing *listing, const struct moment *now)
{
	if (!move_prefix_on(listing, now))
		make_prefix(listing, now);
	listing->prefix_moment = *now;
	return put_bytes(at, listing->prefix, listing->prefix_size);
}

char *put_note(char *at, const struct note *note)
{
	at = put_text(put_text(at, "["), note->label);
	if (note->format == NOTE_HEX)
		at = put_hex(put_text(at, " 0x"), note->value);
	else if (note->format == NOTE_DECIMAL)
		at = put_decimal(put_text(at, " "), note->value);
	return put_text(at, "]");
}

char *put_gap(char *at, const struct gap *gap)
{
	at = put_text(put_text(put_colour(at, COLOUR_RED), "[gap: "), gap_cause_name(gap->cause));
	at = put_text(at, "]");
	return put_colour(at, COLOUR_NONE);
}

char *put_ftrace(char *at, const struct ftrace_event *event)
{
	at = put_colour(at, COLOUR_CYAN);
	at = put_text(put_text(at, event->approximate ? "~[" : "["), event->name);
	if (*event->text)
		at = put_text(put_text(at, ": "), event->text);
	return put_colour(put_text(at, "]"), COLOUR_NONE);
}

void listing_note(struct view *view, const struct moment *now, const struct note *note)
{
	line_end(put_note(put_prefix(line_begin(), to_listing(view), now), note));
}

void listing_gap(struct view *view, const struct moment *now, const struct gap *gap)
{
	line_end(put_gap(put_prefix(line_begin(), to_listing(view), now), gap));
}

void listing_ftrace(struct view *view, const struct moment *now, const struct ftrace_event *event)
{
	line_end(put_ftrace(put_prefix(line_begin(), to_listing(view), now), event));
}

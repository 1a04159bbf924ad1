// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <ctype.h>

#include "console/terminal.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "tools/views/figures.h"
#include "tools/views/listing.h"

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
	listing->shows_cycles = timeline->has_cycles && !timeline->trace->capture.header.translated;
	if (!listing->raw_ticks && !trace->clock_hz && trace->origin != UNKNOWN_TIME) {
		const char *option = first_protocol(trace)->clock_option;

		notice("times are in ticks, because the clock's rate is unknown%s%s",
		       option ? "; give --" : "", option ?: "");
		listing->raw_ticks = true;
	}
	listing->shows_ticks = listing->raw_ticks || !trace->clock_hz;
	for (size_t i = 0; i < LOW_DIGITS_RANGE; i++)
		put_decimal_field(listing->low_digits[i], i, LOW_DIGITS, '0');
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

static u64 shown_time(const struct listing *listing, const struct moment *now)
{
	return listing->shows_ticks ? now->ticks : trace_nanoseconds(listing->trace, now->time);
}

static char *put_time(char *at, const struct listing *listing, const struct moment *now)
{
	u64 time = shown_time(listing, now);

	if (!now->timed)
		return put_text(put_spaces(at, TIME_WIDTH - 1), "-");
	if (listing->shows_ticks)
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

/* The number @value ends at @end in the prefix, which is complete. */
static struct prefix_number find_number(const struct listing *listing, const char *end, u64 value)
{
	u64 first = value - value % LOW_DIGITS_RANGE;

	/* Without enough digits it cannot change, and the patch goes past the end of the prefix. */
	if (!isdigit((u8)end[-LOW_DIGITS]))
		return (struct prefix_number){ value, 1, listing->prefix_size };
	return (struct prefix_number){ first, min((u64)LOW_DIGITS_RANGE, U64_MAX - first),
				       end - LOW_DIGITS - listing->prefix };
}

static char *make_prefix(char *line, struct listing *listing, const struct moment *now)
{
	char *time_end = put_time(put_colour(listing->prefix, COLOUR_DIM), listing, now);
	char *at = put_text(time_end, " "), *cycles_end = NULL;

	if (listing->shows_cycles) {
		cycles_end = put_decimal_field(at, now->cycles, CYCLES_WIDTH, ' ');
		at = put_text(cycles_end, " ");
	}
	at = put_text(put_thread(put_text(at, " "), now), " ");
	listing->prefix_size = put_colour(at, COLOUR_NONE) - listing->prefix;
	listing->stream = now->stream;
	listing->thread = now->thread;
	listing->timed = now->timed;
	listing->time = find_number(listing, time_end, shown_time(listing, now));
	if (cycles_end)
		listing->cycles = find_number(listing, cycles_end, now->cycles);
	return put_bytes(line, listing->prefix, listing->prefix_size);
}

char *put_new_prefix(char *at, struct listing *listing, const struct moment *now, u64 instructions)
{
	struct moment after = *now;

	moment_run(&after, instructions);
	return make_prefix(at, listing, &after);
}

char *put_prefix(char *at, struct listing *listing, const struct moment *now)
{
	if (likely(repeat_prefix(at, listing, now, shown_time(listing, now)) &&
		   (!listing->shows_cycles ||
		    patch_number(at, listing, &listing->cycles, now->cycles))))
		return at + listing->prefix_size;
	return make_prefix(at, listing, now);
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

static void show_gap(struct view *view, const struct moment *now, const struct gap *gap)
{
	line_end(put_gap(put_prefix(line_begin(), to_listing(view), now), gap));
}

static void show_ftrace(struct view *view, const struct moment *now,
			const struct ftrace_event *event)
{
	line_end(put_ftrace(put_prefix(line_begin(), to_listing(view), now), event));
}

struct view *listing_view(size_t size, const struct view_options *options)
{
	struct listing *listing = xcalloc(1, size);

	listing->view = (struct view){
		.gap = show_gap,
		.end = listing_end,
		.ftrace = show_ftrace,
		.packet_times = options->raw_ticks,
	};
	listing->raw_ticks = options->raw_ticks;
	listing->shows_source = options->source;
	return &listing->view;
}

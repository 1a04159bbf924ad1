// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Each sample on a line, with its callers or its branches below it. */
#include "lib/base/text.h"
#include "tools/views/listing.h"
#include "tools/views/samples.h"

#define ADDRESS_WIDTH	16
#define PERIOD_WIDTH	10
#define MAX_PATH_LENGTH 1024

struct sample_listing {
	struct listing listing;
	enum listing_kind shown;
	size_t event_width;
	bool has_heading;
};

static char *put_location(char *at, const struct location *location)
{
	at = put_text(put_hex_field(at, location->address, ADDRESS_WIDTH), " ");
	return put_place(at, location->place.named ? location->place : (struct place){});
}

static char *put_frame(char *at, struct listing *listing, const struct space *space,
		       const struct location *location)
{
	at = put_location(at, location);
	if (!location->mapping)
		return at;
	at = put_text(at, " (");
	snprintf(at, MAX_PATH_LENGTH, "%s", location->mapping->path);
	at = put_text(at + strlen(make_printable(at)), ")");
	if (!listing->source.image)
		return at;
	return source_column_put(at, &listing->source, SOURCE_LEAD, space,
				 location->address - location->is_return, UNKNOWN_TIME);
}

static void show_heading(struct sample_listing *list)
{
	__autofree char *columns =
		xasprintf("%*s %-*s %*s FUNCTION (FILE)", PERIOD_WIDTH, "PERIOD",
			  (int)list->event_width, "EVENT", ADDRESS_WIDTH, "ADDRESS");

	listing_heading(&list->listing, columns);
	list->has_heading = true;
}

static void show_branches(const struct trace *trace, const struct located_sample *located)
{
	for (size_t i = 0; i < located->sample->nr_branches; i++) {
		const struct sample_branch *branch = &located->sample->branches[i];
		struct location from = sample_locate(trace, located, branch->from);
		struct location to = sample_locate(trace, located, branch->to);
		char *at = put_location(put_text(line_begin(), "\t"), &from);

		at = put_location(put_text(at, " => "), &to);
		line_end(branch->mispredicted ? put_text(at, " [mispredicted]") : at);
	}
}

static void show_sample(void *context, const struct located_sample *located)
{
	struct sample_listing *list = context;
	const struct trace *trace = list->listing.trace;
	const struct sample *sample = located->sample;
	char *at, *event;

	if (list->shown == LIST_ADDRESSES) {
		line_end(put_hex(line_begin(), sample->frames->address));
		return;
	}
	if (!list->has_heading)
		show_heading(list);
	/* Samples share one stream, and unknown threads one struct, so force a new prefix. */
	list->listing.stream = NULL;
	at = put_prefix(line_begin(), &list->listing, &located->now);
	event = put_text(put_decimal_field(at, sample->period, PERIOD_WIDTH, ' '), " ");
	at = put_text(event, trace->capture.samples->events.items[sample->event].name);
	at = put_text(put_padding(at, event, list->event_width), " ");
	line_end(put_frame(at, &list->listing, located->now.space, located->frames));
	if (list->shown == LIST_BRANCHES) {
		show_branches(trace, located);
		return;
	}
	for (size_t i = 1; i < located->nr_frames; i++)
		line_end(put_frame(put_text(line_begin(), "\t"), &list->listing, located->now.space,
				   &located->frames[i]));
}

u64 show_samples(const struct trace *trace, const struct selection *selection,
		 enum listing_kind shown, const struct view_options *options)
{
	struct sample_listing list = {
		.listing = { .trace = trace, .raw_ticks = options->raw_ticks || !trace->clock_hz },
		.shown = shown,
		.event_width = strlen("EVENT"),
	};
	u64 count;

	if (!has_samples(trace))
		return 0;
	list.listing.shows_ticks = list.listing.raw_ticks;
	vec_for_each(event, &trace->capture.samples->events)
		if (event->count)
			list.event_width = max(list.event_width, strlen(event->name));
	if (options->source && shown != LIST_ADDRESSES)
		list.listing.source.image = &trace->image;
	count = samples_run(trace, selection, true, show_sample, &list);
	listing_end(&list.listing.view);
	return count;
}

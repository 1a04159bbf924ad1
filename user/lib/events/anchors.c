// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/events/anchors.h"

/* The functions through which ftrace reads the clocks x86-tsc and mono_raw. */
#define TSC_FUNCTION "trace_clock_x86_tsc"
#define RAW_FUNCTION "ktime_get_raw_fast_ns"

/* A timestamp may overtake branches that the hardware is still gathering into a packet. */
#define CLOCK_SLACK 2
/* Bounds the work where timestamps are rare. */
#define MAX_CANDIDATES 256

struct time_spot {
	u64 time;
	struct spot spot;
};

enum anchor_kind {
	ANCHOR_CLOCK,
	ANCHOR_CALL,	  /* untraced code that was entered by a branch */
	ANCHOR_INTERRUPT, /* untraced code that was entered by an interrupt or a fault */
	ANCHOR_UNKNOWN,	  /* untraced code that was entered before the batch began */
};

struct anchor {
	enum anchor_kind kind;
	struct spot spot;
	/* How many timestamps come before its beginning, and before its end. */
	size_t from;
	size_t to;
	bool used; /* taken by a clock read or a marker, of which it can have only one */
};

static void add_anchor(struct anchors *anchors, enum anchor_kind kind, struct spot spot)
{
	size_t timestamps = anchors->timestamps.count;

	*vec_push(&anchors->list) = (struct anchor){ kind, spot, timestamps, timestamps, false };
}

static bool begins_clock(struct names *names, u32 block)
{
	struct place place = place_in_block(names, block, 0);

	return place.named && !place.offset &&
	       (!strcmp(place.symbol->name, TSC_FUNCTION) ||
		!strcmp(place.symbol->name, RAW_FUNCTION));
}

void anchors_find(struct anchors *anchors, const struct flow_batch *batch,
		  const struct stream *stream, struct names *names)
{
	bool untraced = true;
	u32 step = 0;

	*anchors = (struct anchors){ .end = { batch->events.count, batch->steps.count } };
	for (u32 i = 0; i <= batch->events.count; i++) {
		const struct flow_event *event =
			i < batch->events.count ? &batch->events.items[i] : NULL;
		u32 until = event ? event->step : batch->steps.count;

		/* A batch begins with the trace off if something enables it before any step. */
		if (!until && !anchors->list.count && (!event || event->kind == FLOW_ENABLE)) {
			add_anchor(anchors, ANCHOR_UNKNOWN, (struct spot){ i, 0 });
			vec_last(&anchors->list)->from = 0;
		}
		for (; step < until; step++) {
			const struct step *ran = &batch->steps.items[step];

			untraced = false;
			/*
			 * The call of the clock function was the last step of the previous
			 * batch.
			 */
			if (!step && begins_clock(names, ran->block))
				add_anchor(anchors, ANCHOR_CLOCK, (struct spot){ i, 0 });
			if (ran->taken && begins_clock(names, ran->next))
				add_anchor(anchors, ANCHOR_CLOCK, (struct spot){ i, step + 1 });
		}
		if (event && event->kind == FLOW_TIME) {
			*vec_push(&anchors->timestamps) =
				(struct time_spot){ stream_time(stream, event->time.ticks),
						    { i, step } };
			if (untraced && anchors->list.count)
				vec_last(&anchors->list)->to++;
		} else if (event && event->kind == FLOW_DISABLE) {
			add_anchor(anchors,
				   event->transfer.asynchronous ? ANCHOR_INTERRUPT : ANCHOR_CALL,
				   (struct spot){ i + 1, step });
			untraced = true;
		} else if (event && event->kind == FLOW_ENABLE) {
			untraced = false;
		}
	}
}

static bool is_marker(const struct ftrace_event *event)
{
	return !strcmp(event->name, FTRACE_MARKER);
}

/* Scores @anchor for an event that follows this many @timestamps; 0 if it is impossible. */
static int suitability(const struct anchor *anchor, size_t timestamps,
		       const struct ftrace_event *event)
{
	enum {
		POSSIBLE = 1,
		LONG = 2,
		LIKELY = 4,
		UNUSED = 8,
		CLOCK = 16
	};
	bool inside = anchor->from <= timestamps && timestamps <= anchor->to;

	if (anchor->kind == ANCHOR_CLOCK && !anchor->used && inside)
		return CLOCK;
	if (anchor->kind == ANCHOR_CLOCK)
		return anchor->used || timestamps > anchor->to + CLOCK_SLACK ? 0 : POSSIBLE;
	if (!inside || (anchor->kind == ANCHOR_INTERRUPT && is_marker(event)))
		return 0;
	return POSSIBLE | (anchor->from < anchor->to ? LONG : 0) | (anchor->used ? 0 : UNUSED) |
	       ((anchor->kind == ANCHOR_INTERRUPT) == !!event->interrupt ? LIKELY : 0);
}

static struct anchor *choose(struct anchors *anchors, size_t timestamps, struct ftrace_event *event)
{
	size_t end = min(anchors->first + MAX_CANDIDATES, anchors->list.count);
	struct anchor *best = NULL;
	int best_score = 0, nr_fitting = 0;

	for (size_t i = anchors->first; i < end; i++) {
		struct anchor *anchor = &anchors->list.items[i];
		int score;

		if (anchor->from > timestamps + CLOCK_SLACK)
			break;
		score = suitability(anchor, timestamps, event);
		nr_fitting += score && anchor->from <= timestamps && timestamps <= anchor->to;
		if (score > best_score) {
			best = anchor;
			best_score = score;
		}
	}
	event->approximate = !best || nr_fitting > 1;
	return best;
}

struct spot anchors_place(struct anchors *anchors, struct ftrace_event *event)
{
	size_t timestamps =
		vec_partition_point(&anchors->timestamps, item, item->time <= event->time);
	struct spot spot = anchors->end;
	struct anchor *anchor;

	while (anchors->first < anchors->list.count &&
	       anchors->list.items[anchors->first].to + CLOCK_SLACK < timestamps)
		anchors->first++;
	anchor = strcmp(event->name, FTRACE_LOST) ? choose(anchors, timestamps, event) : NULL;
	if (anchor) {
		anchor->used |= anchor->kind == ANCHOR_CLOCK || is_marker(event);
		anchors->first = anchor - anchors->list.items;
		spot = anchor->spot;
	} else if (timestamps < anchors->timestamps.count) {
		spot = anchors->timestamps.items[timestamps].spot;
	}
	anchors->latest.event = max(anchors->latest.event, spot.event);
	anchors->latest.step = max(anchors->latest.step, spot.step);
	return anchors->latest;
}

void anchors_free(struct anchors *anchors)
{
	vec_free(&anchors->timestamps);
	vec_free(&anchors->list);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Hands the streams' steps and events to the view in the order of time, and keeps the totals. */
#include "lib/merge/merger.h"

static bool is_selected(const struct timeline *timeline, const struct moment *now)
{
	return !now->hidden && now->time >= timeline->selection.from &&
	       now->time < timeline->selection.to;
}

struct view *merger_view(struct merger *merger)
{
	struct view *view = merger->timeline->view;

	if (view && !merger->view_began && view->begin)
		view->begin(view, merger->timeline);
	merger->view_began = true;
	return view;
}

static inline void note_time(struct timeline *timeline, const struct moment *now)
{
	if (!now->timed || !is_selected(timeline, now))
		return;
	timeline->totals.first_time = min(timeline->totals.first_time, now->time);
	timeline->totals.last_time = max(timeline->totals.last_time, now->time);
}

/* Updates the totals after the clocks have moved to @now from a cycle count of @earlier_cycles. */
static __always_inline void note_clocks(struct timeline *timeline, const struct moment *now,
					u64 earlier_cycles)
{
	if (!is_selected(timeline, now))
		return;
	timeline->totals.cycles += now->cycles - earlier_cycles;
	note_time(timeline, now);
}

static void set_clocks(struct timeline *timeline, struct track *track, u64 ticks, u64 cycles)
{
	struct moment *now = &track->now;
	u64 earlier_cycles = now->cycles;

	if (track->task->batch.timed)
		moment_advance(now, ticks);
	now->cycles = max(now->cycles, cycles);
	note_clocks(timeline, now, earlier_cycles);
}

static __always_inline void pass_wait(struct timeline *timeline, struct track *track)
{
	u64 earlier_cycles = track->now.cycles;

	time_cursor_pass_wait(&track->cursor, &track->now);
	note_clocks(timeline, &track->now, earlier_cycles);
}

void merger_count_task(struct merger *merger, struct track *track)
{
	struct totals *totals = &merger->timeline->totals;
	const struct job *job = &track->task->job;
	const struct flow_batch *batch = &track->task->batch;

	note_time(merger->timeline, &track->now);
	if (batch->nr_intervals && !track->has_trace) {
		track->has_trace = true;
		totals->streams++;
		merger->nr_untimed += !batch->timed;
	}
	totals->instructions += batch->instructions;
	totals->notes += batch->nr_notes;
	totals->bytes +=
		job->chunk.until - job->chunk.span.start + (job->has_gap ? job->gap.skipped : 0);
	merger->timeline->has_cycles |= batch->cycles != 0;
	merger->nr_intervals += batch->nr_intervals;
}

void deliver_gap(struct merger *merger, const struct track *track, const struct gap *gap)
{
	struct view *view = merger_view(merger);

	if (view && view->gap)
		view->gap(view, &track->now, gap);
	if (!merger->timeline->quiet && !merger->timeline->hides_gaps)
		gap_log_add(&merger->timeline->gaps, track->now.stream, gap);
}

/* The last time up to @limit with no boundary of the selected time range between it and @time. */
static u64 selected_alike_until(const struct selection *selection, u64 time, u64 limit)
{
	if (time < selection->from)
		return min(limit, selection->from - 1);
	return time < selection->to ? min(limit, selection->to - 1) : limit;
}

void note_timestamp(struct track *track, const struct flow_event *time)
{
	track->nr_timestamps = max(track->nr_timestamps, time->time.nr_timestamps);
	track->timestamp.ticks = max(track->timestamp.ticks, time->time.ticks);
	track->timestamp.cycles =
		max(track->timestamp.cycles, track->earlier_cycles + time->time.cycles);
}

/* NULL after the last. */
static const struct flow_event *next_event(const struct track *track)
{
	const struct flow_batch *batch = &track->task->batch;

	return track->event < batch->events.count ? &batch->events.items[track->event] : NULL;
}

/* How many steps come before @event, which may be NULL. */
static u32 steps_before(const struct track *track, const struct flow_event *event)
{
	return event ? event->step : track->task->batch.steps.count;
}

/*
 * Advances @track over the steps that lie on the current line of its time curve and end by
 * @limit, up to the next event. Timestamps are usually passed, since the line already reflects
 * them. They end the run before the selected time, because the first time reported is the end of a
 * delivery.
 */
static void run_along_line(const struct merger *merger, struct track *track, u64 limit)
{
	bool passes_times = track->now.time >= merger->timeline->selection.from;
	const struct block *blocks = merger->timeline->flow.graph.blocks;
	const struct step *steps = track->task->batch.steps.items;
	const u64 *positions = track->task->curve.event_positions.items;
	const struct flow_event *event = next_event(track);
	u64 room = track->cursor.line.end - track->now.position, instructions = 0;
	bool is_limited = limit != U64_MAX && moment_time_after(&track->now, room) > limit;
	u32 step = track->step;

	/* Skip from event to event as far as possible, then go the rest of the way step by step. */
	while (!merger->plan.packet_times) {
		u64 more = positions[track->event] - track->now.position;

		if (more > room || (is_limited && moment_time_after(&track->now, more) > limit))
			break;
		instructions = more;
		step = steps_before(track, event);
		if (!event || event->kind != FLOW_TIME || more == room || !passes_times)
			break;
		note_timestamp(track, event);
		track->event++;
		event = next_event(track);
	}
	for (u32 end = steps_before(track, event); step < end; step++) {
		u64 more = instructions + blocks[steps[step].block].nr_instructions;

		if (more > room || (is_limited && moment_time_after(&track->now, more) > limit))
			break;
		instructions = more;
	}
	track->step = step;
	moment_run(&track->now, instructions);
}

/*
 * Delivers one or more steps. A step is ordered and selected by the time at which it ends. Returns
 * the first step's end time, and delivers nothing if that is after @limit.
 */
static u64 deliver_steps(struct merger *merger, struct track *track, u64 limit)
{
	struct timeline *timeline = merger->timeline;
	const struct block *blocks = timeline->flow.graph.blocks;
	const struct step *steps = track->task->batch.steps.items;
	u32 first = track->step, length = blocks[steps[first].block].nr_instructions;
	struct time_line own_line;
	struct moment start;
	struct view *view;
	u64 due;

	pass_wait(timeline, track);
	start = track->now;
	if (likely(start.position + length <= track->cursor.line.end)) {
		due = moment_time_after(&start, length);
		if (due > limit)
			return due;
		run_along_line(merger, track,
			       selected_alike_until(&timeline->selection, due, limit));
	} else {
		/* The time curve changes slope within this step, so it gets a line of its own. */
		struct time_cursor cursor = track->cursor;
		struct moment after = start;

		time_cursor_seek(&cursor, &after, start.position + length);
		due = after.time;
		if (due > limit)
			return due;
		time_line_between(&own_line, &start, &after);
		after.line = &track->cursor.line;
		start.line = &own_line;
		track->cursor = cursor;
		track->now = after;
		track->step++;
	}
	note_clocks(timeline, &track->now, start.cycles);
	track->now.is_running = false;
	if (!is_selected(timeline, &track->now)) {
		timeline->totals.instructions -= track->now.position - start.position;
		return due;
	}
	track->now.is_running = !blocks[steps[track->step - 1].block].halts;
	view = merger_view(merger);
	if (view && view->steps)
		view->steps(view, &start, steps + first, track->step - first);
	return due;
}

static void deliver_path_refs(struct merger *merger, struct track *track,
			      const struct path_ref_range *range)
{
	struct timeline *timeline = merger->timeline;
	struct path_ref_run run = { .cursor = &track->cursor };
	u64 earlier_cycles = track->now.cycles;

	while (task_next_run(&merger->plan, track->task, range, track->run, &run)) {
		track->run++;
		if (!track->now.hidden) {
			merger_view(merger)->path_refs(timeline->view, &track->now, &run);
			track->now.is_running = true;
			continue;
		}
		track->now.is_running = false;
		timeline->totals.instructions -= run_instructions(&run);
		time_cursor_seek(&track->cursor, &track->now,
				 track->now.position + run_instructions(&run));
	}
	note_clocks(timeline, &track->now, earlier_cycles);
}

/* Advances the clocks partway through a wait, as far as @limit. */
static void enter_wait(struct timeline *timeline, struct track *track, struct time_point limit)
{
	struct time_point end = time_cursor_wait_end(&track->cursor, &track->now);

	set_clocks(timeline, track, min(limit.ticks, end.ticks), min(limit.cycles, end.cycles));
}

/*
 * The latest that @event can have come: at its own timestamp, or else at the next one. The
 * curve does not tell, since it joins all the waits that have no instruction between them.
 */
static struct time_point event_deadline(const struct track *track, const struct flow_event *event)
{
	const struct flow_batch *batch = &track->task->batch;
	const struct timestamp *next = batch->timestamps.items + track->nr_timestamps;

	if (has_own_timestamp(batch, event->transfer.trace_event, next))
		return track->timestamp;
	if (next->at == U32_MAX)
		return (struct time_point){ .ticks = U64_MAX, .cycles = U64_MAX };
	return (struct time_point){ .ticks = next->ticks,
				    .cycles = track->earlier_cycles + next->cycles };
}

/* Brings the clocks up to @event. Doing so again changes nothing. */
static void approach_event(struct merger *merger, struct track *track,
			   const struct flow_event *event)
{
	switch (event->kind) {
	case FLOW_TIME:
		note_timestamp(track, event);
		if (merger->plan.packet_times)
			set_clocks(merger->timeline, track, track->timestamp.ticks,
				   track->timestamp.cycles);
		break;
	case FLOW_ENABLE:
	case FLOW_INTERRUPT:
		if (!merger->plan.packet_times)
			enter_wait(merger->timeline, track, event_deadline(track, event));
		break;
	case FLOW_PATH_REFS:
		pass_wait(merger->timeline, track);
		break;
	case FLOW_SYNC: /* as happens where a chunk ends */
	case FLOW_DISABLE:
	case FLOW_NOTE:
	case FLOW_FTRACE:
		if (!merger->plan.packet_times)
			enter_wait(merger->timeline, track, track->timestamp);
		break;
	default:
		break;
	}
}

/*
 * Whether to pass @event to the view. Each sync point in a guest repeats the guest note, since
 * decoding may begin there, but only the first is passed on.
 */
static bool is_news(const struct timeline *timeline, struct track *track,
		    const struct flow_event *event)
{
	bool was_in_guest = track->in_guest;

	if (event->kind != FLOW_NOTE) {
		track->in_guest = false;
		return is_selected(timeline, &track->now);
	}
	if (!is_selected(timeline, &track->now))
		return false;
	if (strcmp(event->note.label, NOTE_GUEST) != 0)
		return timeline->selection.page_tables ||
		       strcmp(event->note.label, NOTE_PAGE_TABLE) != 0;
	track->in_guest = true;
	return !was_in_guest;
}

static void deliver_event(struct merger *merger, struct track *track,
			  const struct flow_event *event)
{
	struct view *view;

	switch (event->kind) {
	case FLOW_TIME:
	case FLOW_SYNC:
		break;
	case FLOW_CONTEXT:
		track->in_guest &= track->now.thread == event->context.thread;
		track->now.thread = event->context.thread;
		track->now.space = event->context.space;
		track->now.hidden =
			!selects_thread(&merger->timeline->selection, track->now.thread);
		break;
	case FLOW_PATH_REFS:
		deliver_path_refs(merger, track, &event->path_refs);
		break;
	case FLOW_GAP:
		deliver_gap(merger, track, &track->task->batch.gaps.items[event->gap]);
		break;
	case FLOW_FTRACE:
		ftrace_deliver(&merger->ftrace, event->ftrace, &track->now, merger_view(merger));
		break;
	default:
		view = is_news(merger->timeline, track, event) ? merger_view(merger) : NULL;
		if (view && view->event)
			view->event(view, &track->now, event);
	}
}

void merger_end_task(struct merger *merger, struct track *track)
{
	const struct flow_batch *batch = &track->task->batch;

	if (!track->task->job.chunk.listed)
		vec_for_each(gap, &batch->gaps)
			deliver_gap(merger, track, gap);
	set_clocks(merger->timeline, track, batch->last_ticks,
		   track->earlier_cycles + batch->cycles);
	track->earlier_cycles += batch->cycles;
	track->now.line = NULL;
	pipeline_recycle(merger->pipeline, track->task);
	track->task = NULL;
}

/* Code that is kept out of cached paths is so for the sake of its order. */
static bool steps_run_ahead(const struct timeline *timeline)
{
	return timeline->view && timeline->view->steps_run_ahead && !timeline->flow.uncached.count;
}

/* Delivers from the earliest track while it stays so. Returns false if its task has ended. */
static bool advance_earliest(struct merger *merger, u64 limit)
{
	struct heap_entry earliest = heap_pop(&merger->order);
	size_t index = earliest.index;
	const struct heap_entry *rival = heap_first(&merger->order);
	struct track *track = &merger->tracks[index];
	const struct flow_batch *batch = &track->task->batch;
	bool may_run_ahead = steps_run_ahead(merger->timeline), runs_ahead = false;

	if (rival)
		limit = min(limit, rival->time - (rival->index < index));
	/*
	 * Always deliver the earliest item, even after @limit. Otherwise the next task of this
	 * stream, which waits for the current one to end, would never start.
	 */
	limit = max(limit, earliest.time);
	for (;;) {
		const struct flow_event *event = next_event(track);
		bool has_steps = track->step < steps_before(track, event);
		u64 due, until;

		/* The first steps after an event wait their turn: the thread may have been elsewhere. */
		runs_ahead &= has_steps || (event && event->kind == FLOW_TIME);
		until = runs_ahead ? U64_MAX : limit;
		if (has_steps) {
			due = deliver_steps(merger, track, until);
			runs_ahead = may_run_ahead;
		} else if (event) {
			approach_event(merger, track, event);
			due = track->now.time;
			if (due <= until)
				deliver_event(merger, track, &batch->events.items[track->event++]);
		} else {
			merger_end_task(merger, track);
			return false;
		}
		if (due > until) {
			heap_push(&merger->order, due, index);
			return true;
		}
	}
}

void merger_advance(struct merger *merger, u64 limit)
{
	while (advance_earliest(merger, limit) && heap_first(&merger->order)->time <= limit)
		;
}

void deliver_loose_event(struct merger *merger)
{
	const struct stream *stream;
	struct flow_event event = { FLOW_FTRACE,
				    .ftrace = ftrace_take_loose(&merger->ftrace, &stream) };

	deliver_event(merger, &merger->tracks[stream_index(merger->timeline->trace, stream)],
		      &event);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/message.h"
#include "lib/flow/path-cache.h"
#include "lib/diagnose/diagnose.h"
#include "lib/diagnose/unverified.h"
#include "lib/events/switches.h"
#include "lib/merge/merger.h"

/* A clock that goes back by more ticks than this is wrong: no estimate runs so far ahead. */
#define MAX_CLOCK_FALL BIT(20)

static bool is_selected(const struct timeline *timeline, const struct moment *now)
{
	return !now->hidden && now->time >= timeline->selection.from &&
	       now->time < timeline->selection.to;
}

/*
 * Returns the view, or NULL. Its begin() is put off until this first use, so that the first batch
 * has already shown what the trace holds.
 */
static struct view *get_view(struct merger *merger)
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

/* Gaps in decoded trace are always reported, whatever the selection. */
static void deliver_gap(struct merger *merger, const struct track *track, const struct gap *gap)
{
	struct view *view = get_view(merger);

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

static void note_timestamp(struct track *track, const struct flow_event *time)
{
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
 * them. They end the run in two cases: with Go, because threads that wait for a goroutine are
 * retried only between deliveries; and before the selected time, because the first time reported
 * is the end of a delivery.
 */
static void run_along_line(const struct merger *merger, struct track *track, u64 limit)
{
	bool passes_times = !merger->has_go && track->now.time >= merger->timeline->selection.from;
	const struct block *blocks = merger->timeline->flow.graph.blocks;
	const struct step *steps = track->task->batch.steps.items;
	const u64 *positions = track->task->curve.event_positions.items;
	const struct flow_event *event = next_event(track);
	u64 room = track->cursor.line.end - track->now.position, instructions = 0;
	bool is_limited = limit != U64_MAX && moment_time_after(&track->now, room) > limit;
	u32 step = track->step;

	/* Skip from event to event as far as possible, then go the rest of the way step by step. */
	while (!merger->packet_times) {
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
	if (!is_selected(timeline, &track->now)) {
		timeline->totals.instructions -= track->now.position - start.position;
		return due;
	}
	view = get_view(merger);
	if (view && view->steps)
		view->steps(view, &start, steps + first, track->step - first);
	return due;
}

static void deliver_path_refs(struct merger *merger, struct track *track,
			      struct path_ref_range range)
{
	struct timeline *timeline = merger->timeline;
	const struct flow_batch *batch = &track->task->batch;
	const u32 *path_refs = batch->lanes[range.lane].path_refs.items;
	struct path_ref_run run = {
		.first = path_refs + range.first,
		.end = path_refs + range.end,
		.rules = batch->rules,
		.summaries = &merger->summaries,
		.cursor = &track->cursor,
	};
	u64 earlier_cycles = track->now.cycles, instructions = 0;

	if (!track->now.hidden) {
		get_view(merger)->path_refs(timeline->view, &track->now, &run);
		note_clocks(timeline, &track->now, earlier_cycles);
		return;
	}
	for (; run.first < run.end; run.first++)
		instructions += timeline->flow.path_cache[path_ref_index(*run.first)].instructions;
	timeline->totals.instructions -= instructions;
	time_cursor_seek(&track->cursor, &track->now, track->now.position + instructions);
}

/* Advances the clocks partway through a wait, as far as the latest timestamp. */
static void enter_wait(struct timeline *timeline, struct track *track)
{
	struct time_point end = time_cursor_wait_end(&track->cursor, &track->now);

	set_clocks(timeline, track, min(track->timestamp.ticks, end.ticks),
		   min(track->timestamp.cycles, end.cycles));
}

/* Brings the clocks up to @event. Doing so again changes nothing. */
static void approach_event(struct merger *merger, struct track *track,
			   const struct flow_event *event)
{
	switch (event->kind) {
	case FLOW_TIME:
		note_timestamp(track, event);
		if (merger->packet_times)
			set_clocks(merger->timeline, track, track->timestamp.ticks,
				   track->timestamp.cycles);
		break;
	case FLOW_ENABLE:
	case FLOW_INTERRUPT:
	case FLOW_PATH_REFS:
		pass_wait(merger->timeline, track);
		break;
	case FLOW_DISABLE:
	case FLOW_NOTE:
	case FLOW_FTRACE:
		if (!merger->packet_times)
			enter_wait(merger->timeline, track);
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
		track->now.thread = event->context.thread;
		track->now.space = event->context.space;
		track->now.hidden =
			!selects_thread(&merger->timeline->selection, track->now.thread);
		break;
	case FLOW_PATH_REFS:
		deliver_path_refs(merger, track, event->path_refs);
		break;
	case FLOW_GAP:
		deliver_gap(merger, track, &track->task->batch.gaps.items[event->gap]);
		break;
	case FLOW_FTRACE:
		ftrace_deliver(&merger->ftrace, event->ftrace, &track->now, get_view(merger));
		break;
	default:
		view = is_news(merger->timeline, track, event) ? get_view(merger) : NULL;
		if (view && view->event)
			view->event(view, &track->now, event);
	}
}

static void end_task(struct merger *merger, struct track *track)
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

/* Delivers from the earliest track until another track is earlier or @limit is passed. */
static void advance(struct merger *merger, u64 limit)
{
	struct heap_entry earliest = heap_pop(&merger->order);
	size_t index = earliest.index;
	const struct heap_entry *rival = heap_first(&merger->order);
	struct track *track = &merger->tracks[index];
	const struct flow_batch *batch = &track->task->batch;

	if (rival)
		limit = min(limit, rival->time - (rival->index < index));
	/*
	 * Always deliver the earliest item, even after @limit. Otherwise the next task of this
	 * stream, which waits for the current one to end, would never start.
	 */
	limit = max(limit, earliest.time);
	for (;;) {
		const struct flow_event *event = next_event(track);
		u64 due;

		if (track->step < steps_before(track, event)) {
			due = deliver_steps(merger, track, limit);
		} else if (event) {
			approach_event(merger, track, event);
			due = track->now.time;
			if (due <= limit)
				deliver_event(merger, track, &batch->events.items[track->event++]);
		} else {
			end_task(merger, track);
			return;
		}
		if (due > limit) {
			heap_push(&merger->order, due, index);
			return;
		}
	}
}

/*
 * Whether time goes backwards across a break. The protocol's parser cannot check that, because it
 * never sees both sides of a break together.
 */
static bool falls_at_break(const struct track *track)
{
	const struct flow_batch *batch = &track->task->batch;

	return batch->timed && track->now.ticks > batch->last_ticks + MAX_CLOCK_FALL;
}

static void name_silent_loop(struct merger *merger, const struct task *task)
{
	if (!task->batch.silent_loop || merger->named_silent_loop || merger->timeline->quiet)
		return;
	merger->named_silent_loop = true;
	notice("warning: the loop or recursion at 0x%llx has no conditional branch and sends no trace; its turns are missing from counts and stacks",
	       task->batch.silent_loop);
}

static void name_clock_problems(struct merger *merger, const struct track *track)
{
	const struct chunk *chunk = &track->task->job.chunk;
	u32 problems = track->task->batch.clock_problems | falls_at_break(track)
								   << chunk->protocol->time_behind;

	problems &= ~merger->clock_problems;
	merger->clock_problems |= problems;
	for (; problems && !merger->timeline->quiet; problems &= problems - 1)
		notice("%s: %s", chunk->span.stream->name,
		       chunk->protocol->clock_problems[__builtin_ctz(problems)]);
}

static void share_time(struct merger *merger, struct track *track)
{
	struct task *task = track->task;
	const struct chunk *chunk = &task->job.chunk;

	if (track->held_bits < 0)
		track->held_bits = chunk->protocol->held_bits ?
					   chunk->protocol->held_bits(chunk->span.stream) :
					   0;
	if (!merger->packet_times)
		time_bounder_run(&merger->bounder,
				 &(struct time_request){
					 .chunk = chunk,
					 .batch = &task->batch,
					 .now = &track->now,
					 .earlier_cycles = track->earlier_cycles,
					 .held_bits = track->held_bits,
				 },
				 &task->curve);
	time_cursor_begin(&track->cursor, merger->packet_times ? NULL : &task->curve,
			  task->batch.timed, &track->now);
}

void merger_prepare_task(struct merger *merger, struct track *track)
{
	struct task *task = track->task;

	track->start = track->now;
	track->first_ftrace = merger->ftrace.next_of_stream[track - merger->tracks];
	snap_switches(&merger->names, &task->batch);
	ftrace_merge(&merger->ftrace, &task->job.chunk, &task->batch);
	share_time(merger, track);
}

/* Whether nothing of another stream is due before @task ends. */
static bool runs_alone(struct merger *merger, const struct track *track, const struct task *task)
{
	const struct stream *stream = task->job.chunk.span.stream;
	const struct heap_entry *first = heap_first(&merger->order);
	const struct job *next = pipeline_peek(merger->pipeline);
	u64 end = max(track->now.time, task->job.time);

	if (task->batch.timed)
		end = max(end, stream_time(stream, task->batch.last_ticks));
	/* At the end of a stream, time runs on past the last timestamp. */
	return !task->job.after.has_ended && (!first || end < first->time) &&
	       (!next || next->chunk.span.stream == stream || end < next->time);
}

static struct task *take_task(struct merger *merger, const struct track *track)
{
	struct task *task = pipeline_take(merger->pipeline);
	struct job job = task->job;

	merger->cursors[track - merger->tracks] = job.after;
	if (!merger->keeps_order || !job.chunk.as_path_refs || runs_alone(merger, track, task))
		return task;
	job.chunk.as_path_refs = false;
	pipeline_recycle(merger->pipeline, task);
	return pipeline_decode(merger->pipeline, &job);
}

static void begin_task(struct merger *merger, struct track *track, struct task *task)
{
	struct totals *totals = &merger->timeline->totals;
	const struct job *job = &task->job;
	const struct flow_batch *batch = &task->batch;

	*track = (struct track){
		.now = track->now,
		.task = task,
		.earlier_cycles = track->earlier_cycles,
		.held_bits = track->held_bits,
		.has_trace = track->has_trace,
		.in_guest = track->in_guest,
	};
	track->now.time = max(track->now.time, job->time);
	track->now.timed |= batch->timed;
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
	name_clock_problems(merger, track);
	name_silent_loop(merger, task);
	if (job->has_gap)
		deliver_gap(merger, track, &job->gap);
	/* A chunk that is only counted has no steps to merge, so it ends at once. */
	if (!job->chunk.listed) {
		end_task(merger, track);
		return;
	}
	merger_prepare_task(merger, track);
	heap_push(&merger->order, track->now.time, track - merger->tracks);
}

/* An ftrace event on a CPU that has no trace at that time. */
static void deliver_loose_event(struct merger *merger)
{
	const struct stream *stream;
	struct flow_event event = { FLOW_FTRACE,
				    .ftrace = ftrace_take_loose(&merger->ftrace, &stream) };

	deliver_event(merger, &merger->tracks[stream_index(merger->timeline->trace, stream)],
		      &event);
}

/* A task is taken only when the merge has come to its time, so few are held at once. */
enum merge_state timeline_step(struct timeline *timeline)
{
	struct merger *merger = timeline->merger;
	const struct job *job = pipeline_peek(merger->pipeline);
	const struct heap_entry *first = heap_first(&merger->order);
	u64 loose = ftrace_loose_time(&merger->ftrace);
	struct track *track = NULL;

	if (timeline->flow.graph.is_full) {
		notice("error: the trace runs through more code than the limit of %u blocks; decode it in parts with --time",
		       timeline->flow.graph.max_blocks);
		return MERGE_FAILED;
	}
	if (job)
		track = &merger->tracks[stream_index(timeline->trace, job->chunk.span.stream)];
	if (loose < min(job ? job->time : U64_MAX, first ? first->time : U64_MAX)) {
		deliver_loose_event(merger);
	} else if (job && !track->task && (!first || job->time < first->time)) {
		struct task *task = take_task(merger, track);

		/* With the graph full, the task's gaps would wrongly report missing code. */
		if (timeline->flow.graph.is_full)
			pipeline_recycle(merger->pipeline, task);
		else
			begin_task(merger, track, task);
	} else if (first) {
		advance(merger, min(job && !track->task ? job->time : U64_MAX, loose));
	} else {
		return MERGE_ENDED;
	}
	return MERGE_GOES_ON;
}

static bool has_go(const struct image *image)
{
	vec_for_each(region, &image->regions)
		if (code_file_is_go((*region)->file))
			return true;
	return false;
}

/*
 * Path references cannot be used with ftrace events, which are placed between single steps. Nor can
 * they with Go: goroutines move between threads, so no thread may run ahead of the others.
 */
enum detail merger_choose_detail(struct merger *merger)
{
	struct timeline *timeline = merger->timeline;
	const struct view *view = timeline->view;

	if (!view)
		return DETAIL_COUNT;
	if (!view->path_refs || merger->ftrace.events.count || merger->has_go)
		return DETAIL_STEPS;
	if (!merger->summaries.memory)
		summaries_init(&merger->summaries, &timeline->flow, view->path_extras);
	functions_init(view->functions, &timeline->flow.graph, &timeline->selection);
	return DETAIL_PATH_REFS;
}

void timeline_start(struct timeline *timeline)
{
	const struct trace *trace = timeline->trace;
	struct merger *merger = xcalloc(1, sizeof(*merger));
	size_t cursors_size = trace->capture.streams.count * sizeof(struct stream_cursor);

	*merger = (struct merger){ .timeline = timeline, .names.graph = &timeline->flow.graph };
	timeline->merger = merger;
	timeline->totals = (struct totals){ .first_time = UNKNOWN_TIME };
	timeline->gaps = (struct gap_log){ .trace = trace };
	flow_init(&timeline->flow, &trace->image);
	merger->tracks = xcalloc(trace->capture.streams.count, sizeof(struct track));
	vec_for_each(stream, &trace->capture.streams)
		merger->tracks[stream_index(trace, stream)] = (struct track){
			.now.stream = stream,
			.now.thread = &trace->image.unknown_thread,
			.now.space = &trace->image.nothing,
			.now.hidden = selects_some_threads(&timeline->selection),
			.held_bits = -1,
		};

	ftrace_init(&merger->ftrace, timeline);
	merger->has_go = timeline->view && has_go(&trace->image);
	merger->packet_times = timeline->view && timeline->view->packet_times;
	merger->bounder = (struct time_bounder){
		.flow = &timeline->flow,
		.summaries = &merger->summaries,
		.functions = timeline->view ? timeline->view->functions : NULL,
		.needs_spacing = timeline->view && timeline->view->needs_spacing,
	};
	chunker_init(&merger->chunker, trace, &timeline->selection, merger_choose_detail(merger));
	merger->cursors = xmemdup(merger->chunker.cursors, cursors_size, cursors_size + 1);
	merger->pipeline = pipeline_start(&merger->chunker, &timeline->flow, timeline->nr_threads);
}

void timeline_stop(struct timeline *timeline)
{
	struct merger *merger = timeline->merger;

	vec_for_each(entry, &merger->order.entries)
		pipeline_recycle(merger->pipeline, merger->tracks[entry->index].task);
	pipeline_finish(merger->pipeline);
	chunker_free(&merger->chunker);
	vec_free(&merger->order.entries);
	free(merger->cursors);
	free(merger->tracks);
	names_free(&merger->names);
	summaries_free(&merger->summaries);
	time_bounder_free(&merger->bounder);
	ftrace_free(&merger->ftrace);
	free(merger);
	timeline->merger = NULL;
}

void timeline_begin_view(struct timeline *timeline)
{
	get_view(timeline->merger);
}

void timeline_conclude(struct timeline *timeline)
{
	struct merger *merger = timeline->merger;
	u64 nr_intervals = merger->nr_intervals; /* the view's end() may rewind */
	__autofree char *diagnosis = NULL;

	timeline->timestamp_spacing = timestamp_spacing_median(&merger->bounder.spacing);
	if (!timeline->quiet)
		find_unverified_code(&timeline->gaps, &timeline->flow.graph);
	if (timeline->view && merger->view_began && timeline->view->end)
		timeline->view->end(timeline->view);
	if (timeline->quiet)
		return;
	diagnosis = diagnose(&timeline->gaps, &timeline->flow, nr_intervals);
	gap_log_summarise(&timeline->gaps, diagnosis);
	if (timeline->view && merger->nr_untimed && timeline->totals.streams > 1)
		notice("streams without time cannot be merged, and are shown one after another");
}

static enum merge_state pause_and_step(struct timeline *timeline)
{
	if (timeline->view && timeline->view->pause)
		timeline->view->pause(timeline->view, timeline);
	return timeline->is_cut_short ? MERGE_ENDED : timeline_step(timeline);
}

int timeline_run(struct timeline *timeline)
{
	enum merge_state state;

	timeline_start(timeline);
	for (u64 shown = 0; (state = pause_and_step(timeline)) == MERGE_GOES_ON;
	     shown = timeline->totals.bytes)
		if (timeline->progress && shown != timeline->totals.bytes)
			timeline->progress(timeline->totals.bytes,
					   timeline->merger->chunker.total_bytes);
	if (timeline->progress)
		timeline->progress(0, 0);
	if (state == MERGE_ENDED)
		timeline_conclude(timeline);
	timeline_stop(timeline);
	return state == MERGE_ENDED ? 0 : -1;
}

void timeline_free(struct timeline *timeline)
{
	gap_log_free(&timeline->gaps);
	flow_free(&timeline->flow);
}

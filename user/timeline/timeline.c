// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <sys/stat.h>

#include "base/message.h"
#include "base/progress.h"
#include "flow/memo.h"
#include "timeline/diagnose.h"
#include "timeline/ftrace.h"
#include "timeline/pipeline.h"
#include "timeline/switches.h"
#include "timeline/timeline.h"

/* One stream on its way through the merge. */
struct track {
	struct moment now;
	struct task *task; /* NULL between two */
	u32 step;
	u32 event;
	const struct stamp *stamp; /* for strides; NULL until the first */
	u64 earlier_cycles;	   /* of the batches before this one */
	bool has_trace;
};

struct merger {
	struct timeline *timeline;
	struct pipeline *pipeline;
	struct track *tracks; /* by stream */
	struct heap order;    /* the tracks that have a task */
	struct ftrace_weaver ftrace;
	struct names names;
	bool view_began;
	u64 nr_intervals;
	u64 nr_untimed;
	u32 clock_problems; /* that have been named */
};

static bool is_selected(const struct timeline *timeline, const struct moment *now)
{
	return !now->hidden && now->time >= timeline->selection.from &&
	       now->time < timeline->selection.to;
}

/* NULL if there is none. It begins late, when the first batch has shown what the trace holds. */
static struct view *get_view(struct merger *merger)
{
	struct view *view = merger->timeline->view;

	if (view && !merger->view_began && view->begin)
		view->begin(view, merger->timeline);
	merger->view_began = true;
	return view;
}

static void note_time(struct timeline *timeline, const struct moment *now)
{
	if (!now->timed || !is_selected(timeline, now))
		return;
	timeline->totals.first_time = min(timeline->totals.first_time, now->time);
	timeline->totals.last_time = max(timeline->totals.last_time, now->time);
}

static void set_clocks(struct timeline *timeline, struct track *track, u64 ticks, u64 cycles)
{
	struct moment *now = &track->now;
	u64 earlier_cycles = now->cycles;

	if (track->task->batch.timed) {
		moment_advance(now, ticks);
		note_time(timeline, now);
	}
	now->cycles = max(now->cycles, track->earlier_cycles + cycles);
	if (is_selected(timeline, now))
		timeline->totals.cycles += now->cycles - earlier_cycles;
}

/* No selection hides a gap in what was decoded. */
static void deliver_gap(struct merger *merger, const struct track *track, const struct gap *gap)
{
	struct view *view = get_view(merger);

	if (view && view->gap)
		view->gap(view, &track->now, gap);
	gap_log_add(&merger->timeline->gaps, track->now.stream, gap);
}

static void deliver_steps(struct merger *merger, struct track *track, u32 end)
{
	struct timeline *timeline = merger->timeline;
	const struct step *steps = track->task->batch.steps.items;
	u32 first = track->step;
	struct view *view;

	if (first == end)
		return;
	track->step = end;
	if (!is_selected(timeline, &track->now)) {
		for (u32 i = first; i < end; i++)
			timeline->totals.instructions -=
				timeline->flow.graph.blocks[steps[i].block].nr_instructions;
		return;
	}
	view = get_view(merger);
	if (view && view->steps)
		view->steps(view, &track->now, steps + first, end - first);
}

static void deliver_strides(struct merger *merger, struct track *track, struct stride_range range)
{
	struct timeline *timeline = merger->timeline;
	const struct flow_batch *batch = &track->task->batch;
	const u32 *strides = batch->lanes[range.lane].strides.items;
	struct stride_run run = { batch,
				  strides + range.first,
				  strides + range.end,
				  range.at,
				  range.cue,
				  track->stamp ?: batch->stamps.items };

	if (!track->now.hidden)
		get_view(merger)->strides(timeline->view, &track->now, &run);
	else
		for (; run.first < run.end; run.first++)
			timeline->totals.instructions -=
				timeline->flow.memo[stride_leap(*run.first)].instructions;
	track->stamp = run.stamp;
}

static void deliver_event(struct merger *merger, struct track *track,
			  const struct flow_event *event)
{
	struct view *view;

	switch (event->kind) {
	case FLOW_TIME:
		set_clocks(merger->timeline, track, event->time.ticks, event->time.cycles);
		break;
	case FLOW_SCENE:
		track->now.thread = event->scene.thread;
		track->now.space = event->scene.space;
		track->now.hidden =
			!selects_thread(&merger->timeline->selection, track->now.thread);
		break;
	case FLOW_STRIDES:
		deliver_strides(merger, track, event->strides);
		break;
	case FLOW_GAP:
		deliver_gap(merger, track, &track->task->batch.gaps.items[event->gap]);
		break;
	case FLOW_FTRACE:
		ftrace_deliver(&merger->ftrace, event->ftrace, &track->now, get_view(merger));
		break;
	default:
		view = is_selected(merger->timeline, &track->now) ? get_view(merger) : NULL;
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
	set_clocks(merger->timeline, track, batch->last_ticks, batch->cycles);
	track->earlier_cycles += batch->cycles;
	pipeline_recycle(merger->pipeline, track->task);
	track->task = NULL;
}

/* Delivers from the earliest track for as long as it stays so, and is not after @limit. */
static void advance(struct merger *merger, u64 limit)
{
	size_t index = heap_pop(&merger->order).index;
	const struct heap_entry *rival = heap_first(&merger->order);
	struct track *track = &merger->tracks[index];
	const struct flow_batch *batch = &track->task->batch;

	while (track->event < batch->events.count) {
		const struct flow_event *event = &batch->events.items[track->event++];
		struct heap_entry entry;

		deliver_steps(merger, track, event->step);
		deliver_event(merger, track, event);
		entry = (struct heap_entry){ track->now.time, index };
		if (entry.time > limit || (rival && heap_before(*rival, entry))) {
			heap_push(&merger->order, entry.time, index);
			return;
		}
	}
	deliver_steps(merger, track, batch->steps.count);
	end_task(merger, track);
}

static void name_clock_problems(struct merger *merger, const struct task *task)
{
	const struct chunk *chunk = &task->job.chunk;
	u32 problems = task->batch.clock_problems & ~merger->clock_problems;

	merger->clock_problems |= problems;
	for (; problems; problems &= problems - 1)
		notice("%s: %s", chunk->span.stream->name,
		       chunk->protocol->clock_problems[__builtin_ctz(problems)]);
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
		.has_trace = track->has_trace,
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
	name_clock_problems(merger, task);
	snap_switches(&merger->names, &task->batch);
	ftrace_weave(&merger->ftrace, &job->chunk, &task->batch);
	if (job->has_gap)
		deliver_gap(merger, track, &job->gap);
	/* A count has no order to keep. */
	if (job->chunk.listed)
		heap_push(&merger->order, track->now.time, track - merger->tracks);
	else
		end_task(merger, track);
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

/* A line of progress would garble the screen of a pager that the user has piped the view to. */
static bool wants_progress(const struct timeline *timeline)
{
	struct stat output;

	return !timeline->view || (!fstat(STDOUT_FILENO, &output) && !S_ISFIFO(output.st_mode));
}

/* A task is taken only when the merge has come to its time, so few are held at once. */
static void merge(struct merger *merger, u64 total_bytes)
{
	const struct timeline *timeline = merger->timeline;
	bool progress = wants_progress(timeline);

	for (;;) {
		const struct job *job = pipeline_peek(merger->pipeline);
		const struct heap_entry *first = heap_first(&merger->order);
		u64 loose = ftrace_loose_time(&merger->ftrace);
		struct track *track = NULL;

		if (job)
			track = &merger->tracks[stream_index(timeline->trace,
							     job->chunk.span.stream)];
		if (loose < min(job ? job->time : U64_MAX, first ? first->time : U64_MAX)) {
			deliver_loose_event(merger);
		} else if (job && !track->task && (!first || job->time < first->time)) {
			begin_task(merger, track, pipeline_take(merger->pipeline));
			if (progress)
				progress_show("decoding", timeline->totals.bytes, total_bytes);
		} else if (first) {
			advance(merger, min(job && !track->task ? job->time : U64_MAX, loose));
		} else {
			break;
		}
	}
	progress_clear();
}

/* An ftrace event is put between two steps. */
static enum detail wanted_detail(const struct merger *merger)
{
	const struct view *view = merger->timeline->view;

	if (!view)
		return DETAIL_COUNT;
	return view->strides && !merger->ftrace.events.count ? DETAIL_STRIDES : DETAIL_STEPS;
}

void timeline_run(struct timeline *timeline)
{
	const struct trace *trace = timeline->trace;
	struct merger merger = { .timeline = timeline, .names.graph = &timeline->flow.graph };
	__autofree char *diagnosis = NULL;
	struct chunker chunker;

	timeline->totals = (struct totals){ .first_time = UNKNOWN_TIME };
	timeline->gaps = (struct gap_log){ .trace = trace };
	flow_init(&timeline->flow, &trace->image);
	merger.tracks = xcalloc(trace->capture.streams.count, sizeof(struct track));
	vec_for_each(stream, &trace->capture.streams)
		merger.tracks[stream_index(trace, stream)].now = (struct moment){
			.stream = stream,
			.thread = &trace->image.unknown_thread,
			.space = &trace->image.nothing,
			.hidden = selects_some_threads(&timeline->selection),
		};

	ftrace_init(&merger.ftrace, timeline);
	chunker_init(&chunker, trace, &timeline->selection, wanted_detail(&merger));
	merger.pipeline = pipeline_start(&chunker, &timeline->flow, timeline->nr_threads);
	merge(&merger, chunker.total_bytes);
	pipeline_finish(merger.pipeline);
	chunker_free(&chunker);
	vec_free(&merger.order.entries);
	free(merger.tracks);
	names_free(&merger.names);

	if (timeline->view && merger.view_began && timeline->view->end)
		timeline->view->end(timeline->view);
	ftrace_free(&merger.ftrace);
	diagnosis = diagnose(&timeline->gaps, &timeline->flow, merger.nr_intervals);
	gap_log_summarise(&timeline->gaps, diagnosis);
	if (timeline->view && merger.nr_untimed && timeline->totals.streams > 1)
		notice("streams without time cannot be merged, and are shown one after another");
}

void timeline_free(struct timeline *timeline)
{
	gap_log_free(&timeline->gaps);
	flow_free(&timeline->flow);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Takes the decoded chunks in turn, and sets each up for deliver.c. */
#include "lib/base/message.h"
#include "lib/calls/roles.h"
#include "lib/diagnose/diagnose.h"
#include "lib/events/switches.h"
#include "lib/merge/merger.h"

/* A clock that goes back by more ticks than this is wrong: no estimate runs so far ahead. */
#define MAX_CLOCK_FALL BIT(20)
/* In bytes of trace, between two tries of path references where the order must be kept. */
#define MIN_STEPS_BACKOFF ((size_t)32 * KIB)
#define MAX_STEPS_BACKOFF ((size_t)2 * MIB)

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

void merger_prepare_task(struct merger *merger, struct track *track)
{
	struct task_worker *worker = pipeline_worker(merger->pipeline);
	struct task *task = track->task;

	track->start = track->now;
	track->first_ftrace = merger->ftrace.next_of_stream[track - merger->tracks];
	task_complete_flow(worker, task);
	track->leaves_switch = snap_switches(
		&merger->names, &task->batch,
		task->has_curve ? task->curve.event_positions.items : NULL, track->switch_is_due);
	ftrace_merge(&merger->ftrace, &task->job.chunk, &task->batch);
	if (!merger->plan.packet_times) {
		task_complete_times(worker, task, &track->now, track->earlier_cycles);
		for (size_t i = 0; i < ARRAY_SIZE(merger->spacing.by_log2); i++)
			merger->spacing.by_log2[i] += task->curve.spacing.by_log2[i];
	}
	time_cursor_begin(&track->cursor, merger->plan.packet_times ? NULL : &task->curve,
			  task->batch.timed, track->earlier_cycles, &track->now);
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

/* Whether the path references of @task keep the order that the view needs. */
static bool is_in_order(struct merger *merger, const struct track *track, const struct task *task)
{
	if (!merger->keeps_order || runs_alone(merger, track, task)) {
		merger->steps_backoff = 0;
		return true;
	}
	/* Streams that overlap tend to go on doing so, and the workers should list their steps. */
	if (!merger->chunker.bytes_as_steps) {
		merger->steps_backoff =
			min(max(2 * merger->steps_backoff, MIN_STEPS_BACKOFF), MAX_STEPS_BACKOFF);
		merger->chunker.bytes_as_steps = merger->steps_backoff;
	}
	return false;
}

static struct task *take_task(struct merger *merger, const struct track *track)
{
	struct task *task = pipeline_take(merger->pipeline);
	struct job job = task->job;

	merger->cursors[track - merger->tracks] = job.after;
	if (!job.chunk.as_path_refs || (!track->leaves_switch && is_in_order(merger, track, task)))
		return task;
	job.chunk.as_path_refs = false;
	pipeline_recycle(merger->pipeline, task);
	return pipeline_decode(merger->pipeline, &job);
}

static void begin_task(struct merger *merger, struct track *track, struct task *task)
{
	const struct job *job = &task->job;
	const struct flow_batch *batch = &task->batch;

	*track = (struct track){
		.now = track->now,
		.task = task,
		.earlier_cycles = track->earlier_cycles,
		.has_trace = track->has_trace,
		.in_guest = track->in_guest,
		.switch_is_due = track->leaves_switch && !job->has_gap,
	};
	track->now.time = max(track->now.time, job->time);
	track->now.timed |= batch->timed;
	merger_count_task(merger, track);
	name_clock_problems(merger, track);
	name_silent_loop(merger, task);
	if (job->has_gap)
		deliver_gap(merger, track, &job->gap);
	/* A chunk that is only counted has no steps to merge, so it ends at once. */
	if (!job->chunk.listed) {
		merger_end_task(merger, track);
		return;
	}
	merger_prepare_task(merger, track);
	heap_push(&merger->order, track->now.time, track - merger->tracks);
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
		merger_advance(merger, min(job && !track->task ? job->time : U64_MAX, loose));
	} else {
		return MERGE_ENDED;
	}
	return MERGE_GOES_ON;
}

struct heap_entry timeline_horizon(const struct timeline *timeline)
{
	const struct job *job = pipeline_peek(timeline->merger->pipeline);
	const struct heap_entry *first = heap_first(&timeline->merger->order);

	if (job && (!first || job->time < first->time))
		return (struct heap_entry){ job->time,
					    stream_index(timeline->trace, job->chunk.span.stream) };
	return first ? *first : (struct heap_entry){ U64_MAX, U32_MAX };
}

enum detail merger_choose_detail(struct merger *merger)
{
	struct timeline *timeline = merger->timeline;
	const struct view *view = timeline->view;

	if (!view)
		return DETAIL_COUNT;
	if (!view->path_refs)
		return DETAIL_STEPS;
	if (!merger->summaries.memory)
		summaries_init(&merger->summaries, &timeline->flow, view->path_extras,
			       !view->ignores_calls);
	return DETAIL_PATH_REFS;
}

void timeline_start(struct timeline *timeline)
{
	const struct trace *trace = timeline->trace;
	struct merger *merger = xcalloc(1, sizeof(*merger));
	size_t cursors_size = trace->capture.streams.count * sizeof(struct stream_cursor);
	unsigned int nr_threads = timeline->nr_threads;

	*merger = (struct merger){ .timeline = timeline, .names.graph = &timeline->flow.graph };
	timeline->merger = merger;
	timeline->totals = (struct totals){ .first_time = UNKNOWN_TIME };
	timeline->gaps = (struct gap_log){ .trace = trace };
	flow_init(&timeline->flow, &trace->image);
	/* Goroutines move between threads, so their switches must come in the order of time. */
	if (timeline->view)
		list_go_switches_as_steps(&timeline->flow);
	merger->tracks = xcalloc(trace->capture.streams.count, sizeof(struct track));
	vec_for_each(stream, &trace->capture.streams)
		merger->tracks[stream_index(trace, stream)] = (struct track){
			.now.stream = stream,
			.now.thread = &trace->image.unknown_thread,
			.now.space = &trace->image.nothing,
			.now.hidden = selects_some_threads(&timeline->selection),
		};

	ftrace_init(&merger->ftrace, timeline);
	merger->plan = (struct task_plan){
		.flow = &timeline->flow,
		.summaries = &merger->summaries,
		.view = timeline->view ? timeline->view->by_chunk_view ?: timeline->view : NULL,
		.by_chunk = timeline->view ? timeline->view->by_chunk : NULL,
		.needs_edges = timeline->view && timeline->view->needs_edges,
		.packet_times = timeline->view && timeline->view->packet_times,
		.adds_events = merger->ftrace.has_events,
		.needs_spacing = timeline->view && timeline->view->needs_spacing,
	};
	chunker_init(&merger->chunker, trace, &timeline->selection, merger_choose_detail(merger));
	merger->chunker.ftrace = merger->ftrace.has_events ? &merger->ftrace : NULL;
	merger->cursors = xmemdup(merger->chunker.cursors, cursors_size, cursors_size + 1);
	if (timeline->view && timeline->view->max_threads)
		nr_threads = min(nr_threads, timeline->view->max_threads);
	merger->pipeline = pipeline_start(&merger->chunker, &merger->plan, nr_threads);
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
	/* The caller may keep the blocks while it runs another timeline. */
	paths_forget(&timeline->flow);
	ftrace_free(&merger->ftrace);
	free(merger);
	timeline->merger = NULL;
}

void timeline_begin_view(struct timeline *timeline)
{
	merger_view(timeline->merger);
}

void timeline_conclude(struct timeline *timeline)
{
	struct merger *merger = timeline->merger;
	u64 nr_intervals = merger->nr_intervals; /* the view's end() may rewind */
	__autofree char *diagnosis = NULL;

	/* The view may free what its part on the decoding threads uses. */
	pipeline_flush(merger->pipeline);
	timeline->timestamp_spacing = timestamp_spacing_median(&merger->spacing);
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

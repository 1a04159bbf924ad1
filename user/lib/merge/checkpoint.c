// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/merge/checkpoint.h"
#include "lib/merge/merger.h"

/*
 * The bytes of trace that all streams' chunks may total after a restore, if the order is kept. Every
 * stream may have a chunk listed as steps at the same time, which takes about 150 times the chunk's size.
 */
#define MAX_LISTED_BYTES (256 * KIB)

struct open_task {
	struct job job;
	size_t next_point; /* on its time curve */
	u32 nr_landmarks;  /* that have been delivered */
};

/* Whether the event is there however a chunk is listed. */
static bool is_landmark(const struct flow_event *event)
{
	return event->kind != FLOW_TIME && event->kind != FLOW_CONTEXT &&
	       event->kind != FLOW_PATH_REFS;
}

static u32 count_landmarks(const struct track *track)
{
	u32 count = 0;

	for (u32 i = 0; i < track->event; i++)
		count += is_landmark(&track->task->batch.events.items[i]);
	return count;
}

bool timeline_can_be_saved(const struct timeline *timeline)
{
	const struct merger *merger = timeline->merger;
	const struct job *next = pipeline_peek(merger->pipeline);

	if (timeline->view->ignores_order && !merger->plan.packet_times && next &&
	    !merger->tracks[stream_index(timeline->trace, next->chunk.span.stream)].task)
		return true;
	vec_for_each(entry, &merger->order.entries)
		if (merger->tracks[entry->index].task->job.chunk.as_path_refs)
			return false;
	return true;
}

void timeline_save(struct timeline *timeline, struct merge_checkpoint *checkpoint)
{
	size_t nr_streams = timeline->trace->capture.streams.count;
	struct snapshot *snapshot = &checkpoint->snapshot;
	struct merger *merger = timeline->merger;
	const struct job *next = pipeline_peek(merger->pipeline);

	checkpoint->bytes = timeline->totals.bytes;
	checkpoint->time = next ? next->time : U64_MAX;
	vec_for_each(entry, &merger->order.entries) {
		const struct track *track = &merger->tracks[entry->index];
		const struct time_point *point = track->cursor.next;

		*vec_push(&checkpoint->tasks) =
			(struct open_task){ track->task->job,
					    point ? point - track->task->curve.points.items : 0,
					    count_landmarks(track) };
		checkpoint->open_bytes +=
			track->task->job.chunk.until - track->task->job.chunk.span.start;
	}
	snapshot_add(snapshot, &timeline->totals);
	snapshot_add_vec(snapshot, &merger->order.entries);
	snapshot_add_bytes(snapshot, merger->tracks, nr_streams * sizeof(*merger->tracks));
	snapshot_add_bytes(snapshot, merger->cursors, nr_streams * sizeof(*merger->cursors));
	snapshot_add_bytes(snapshot, merger->ftrace.next_of_stream, nr_streams * sizeof(size_t));
	snapshot_add_vec(snapshot, &merger->ftrace.loose.entries);
}

/*
 * Finds the track's place in a task that had path references. They may begin and end elsewhere this
 * time, since the path cache has learnt more. Fails if the place is now within some.
 */
static bool find_place(struct merger *merger, struct track *track, u32 nr_landmarks)
{
	const struct block *blocks = merger->timeline->flow.graph.blocks;
	const u64 *positions = track->task->curve.event_positions.items;
	const struct flow_batch *batch = &track->task->batch;
	u64 position = 0;

	track->step = track->event = track->run = 0;
	for (; track->event < batch->events.count &&
	       (nr_landmarks || positions[track->event] < track->now.position);
	     track->event++) {
		const struct flow_event *event = &batch->events.items[track->event];
		struct path_ref_run run = {};

		nr_landmarks -= is_landmark(event);
		position = positions[track->event];
		track->step = event->step;
		if (event->kind == FLOW_TIME)
			note_timestamp(track, event);
		while (event->kind == FLOW_PATH_REFS &&
		       task_next_run(&merger->plan, track->task, &event->path_refs, track->run,
				     &run)) {
			position += run_instructions(&run);
			track->run++;
		}
	}
	while (position < track->now.position)
		position += blocks[batch->steps.items[track->step++].block].nr_instructions;
	return position == track->now.position;
}

/* Decodes and prepares the task as the first time, but leaves the track where it was. */
static void decode_again(struct merger *merger, struct track *track, const struct job *job)
{
	size_t *next_ftrace = &merger->ftrace.next_of_stream[track - merger->tracks];
	size_t saved_ftrace = *next_ftrace;
	struct track saved = *track;

	track->task = saved.task = pipeline_decode(merger->pipeline, job);
	track->now = track->start;
	*next_ftrace = track->first_ftrace;
	merger_prepare_task(merger, track);
	*next_ftrace = saved_ftrace;
	*track = saved;
}

static void reopen_task(struct merger *merger, const struct open_task *open)
{
	struct track *track =
		&merger->tracks[stream_index(merger->timeline->trace, open->job.chunk.span.stream)];
	struct job job = open->job;

	decode_again(merger, track, &job);
	if (job.chunk.as_path_refs && !find_place(merger, track, open->nr_landmarks)) {
		pipeline_recycle(merger->pipeline, track->task);
		job.chunk.as_path_refs = false;
		decode_again(merger, track, &job);
		find_place(merger, track, open->nr_landmarks);
	}
	if (track->cursor.next)
		track->cursor.next = track->task->curve.points.items +
				     min(open->next_point, track->task->curve.points.count - 1);
}

void timeline_restore(struct timeline *timeline, const struct merge_checkpoint *checkpoint)
{
	struct merger *merger = timeline->merger;

	vec_for_each(entry, &merger->order.entries)
		pipeline_recycle(merger->pipeline, merger->tracks[entry->index].task);
	pipeline_flush(merger->pipeline);
	snapshot_restore(&checkpoint->snapshot);
	merger->keeps_order = !timeline->view->ignores_order;
	merger->chunker.detail = merger_choose_detail(merger);
	if (merger->keeps_order)
		merger->chunker.max_size =
			MAX_LISTED_BYTES / (timeline->trace->capture.streams.count ?: 1) + 1;
	chunker_rewind(&merger->chunker, merger->cursors);
	pipeline_fill(merger->pipeline);
	vec_for_each(open, &checkpoint->tasks)
		reopen_task(merger, open);
}

void timeline_forgo_path_refs(struct timeline *timeline)
{
	pipeline_flush(timeline->merger->pipeline);
	timeline->view->path_refs = NULL;
	summaries_free(&timeline->merger->summaries);
	paths_forget(&timeline->flow);
}

void merge_checkpoint_free(struct merge_checkpoint *checkpoint)
{
	snapshot_free(&checkpoint->snapshot);
	vec_free(&checkpoint->tasks);
}

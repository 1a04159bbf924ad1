// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/merge/checkpoint.h"
#include "lib/merge/merger.h"

/*
 * The bytes of trace that all streams' chunks may total after a restore. Every stream may have a
 * chunk listed as steps at the same time, which takes about 150 times the chunk's size.
 */
#define MAX_LISTED_BYTES (256 * KIB)

struct open_task {
	struct job job;
	size_t next_point; /* on its time curve */
};

bool timeline_can_be_saved(const struct timeline *timeline)
{
	const struct merger *merger = timeline->merger;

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
					    point ? point - track->task->curve.points.items : 0 };
	}
	snapshot_add(snapshot, &timeline->totals);
	snapshot_add_vec(snapshot, &merger->order.entries);
	snapshot_add_bytes(snapshot, merger->tracks, nr_streams * sizeof(*merger->tracks));
	snapshot_add_bytes(snapshot, merger->cursors, nr_streams * sizeof(*merger->cursors));
	snapshot_add_bytes(snapshot, merger->ftrace.next_of_stream, nr_streams * sizeof(size_t));
	snapshot_add_vec(snapshot, &merger->ftrace.loose.entries);
}

/* Decodes and prepares the task just as the first time, then restores the track's position. */
static void reopen_task(struct merger *merger, const struct open_task *open)
{
	size_t index = stream_index(merger->timeline->trace, open->job.chunk.span.stream);
	struct track *track = &merger->tracks[index], saved = *track;
	size_t next_ftrace = merger->ftrace.next_of_stream[index];

	track->task = saved.task = pipeline_decode(merger->pipeline, &open->job);
	track->now = track->start;
	merger->ftrace.next_of_stream[index] = track->first_ftrace;
	merger_prepare_task(merger, track);
	merger->ftrace.next_of_stream[index] = next_ftrace;
	*track = saved;
	if (track->cursor.next)
		track->cursor.next = track->task->curve.points.items + open->next_point;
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

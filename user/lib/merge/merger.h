/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The state of a timeline that is running, for the files of this folder. */
#ifndef SPT_LIB_MERGE_MERGER_H
#define SPT_LIB_MERGE_MERGER_H

#include "lib/merge/ftrace.h"
#include "lib/merge/pipeline.h"

/* The state of one stream during the merge. */
struct track {
	struct moment now;
	struct task *task; /* NULL between tasks */
	u32 step;
	u32 event;
	u32 run; /* of path references */
	struct time_cursor cursor;
	struct time_point timestamp; /* the latest timestamp delivered */
	u32 nr_timestamps;	     /* of the batch, up to that one */
	u64 earlier_cycles;	     /* of the batches before this one */
	bool has_trace;
	bool in_guest;	    /* as far as the view has been told */
	bool leaves_switch; /* to the next task; see snap_switches() */
	/* As they were when the task began, for decoding it again. */
	struct moment start;
	size_t first_ftrace;
	bool switch_is_due;
};

struct merger {
	struct timeline *timeline;
	struct chunker chunker;
	struct pipeline *pipeline;
	struct stream_cursor *cursors; /* by stream: after the last task that was taken */
	struct track *tracks;	       /* by stream */
	struct heap order;	       /* the tracks that have a task */
	struct ftrace_merger ftrace;
	struct names names;
	struct path_summaries summaries;
	struct task_plan plan;
	struct timestamp_spacing spacing;
	bool keeps_order;     /* also for path references; see timeline_restore() */
	size_t steps_backoff; /* see is_in_order() */
	bool view_began;
	bool named_silent_loop;
	u64 nr_intervals;
	u64 nr_untimed;
	u32 clock_problems; /* bit mask of those already reported */
};

/*
 * Returns the view, or NULL. Its begin() is put off until this first use, so that the first batch
 * has already shown what the trace holds.
 */
struct view *merger_view(struct merger *merger);
/* Adds @track's new task to the totals. What the selection leaves out is taken off as it passes. */
void merger_count_task(struct merger *merger, struct track *track);
/* Delivers from the tracks in the order of time, until a task ends or @limit is passed. */
void merger_advance(struct merger *merger, u64 limit);
void merger_end_task(struct merger *merger, struct track *track);
/* Passes a FLOW_TIME event. Doing so again changes nothing. */
void note_timestamp(struct track *track, const struct flow_event *time);
/* Gaps in decoded trace are always reported, whatever the selection. */
void deliver_gap(struct merger *merger, const struct track *track, const struct gap *gap);
/* An ftrace event on a CPU that has no trace at that time. */
void deliver_loose_event(struct merger *merger);

/* Places the switches, the ftrace events and the times in the flow of @track's new task. */
void merger_prepare_task(struct merger *merger, struct track *track);
/* Chooses counting, path references or steps, as view and trace allow, and prepares for that. */
enum detail merger_choose_detail(struct merger *merger);

#endif

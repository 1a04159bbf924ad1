/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The state of a timeline that is running, for timeline.c and checkpoint.c. */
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
	struct time_cursor cursor;
	struct time_point timestamp; /* the latest timestamp delivered */
	u64 earlier_cycles;	     /* of the batches before this one */
	s32 held_bits;		     /* see struct protocol; -1 until it is needed */
	bool has_trace;
	bool in_guest; /* as far as the view has been told */
	/* As they were when the task began, for decoding it again. */
	struct moment start;
	size_t first_ftrace;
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
	struct time_bounder bounder;
	bool packet_times;
	bool has_go;
	bool keeps_order; /* also for path references; see timeline_restore() */
	bool view_began;
	bool named_silent_loop;
	u64 nr_intervals;
	u64 nr_untimed;
	u32 clock_problems; /* bit mask of those already reported */
};

/* Places the switches, the ftrace events and the times in the flow of @track's new task. */
void merger_prepare_task(struct merger *merger, struct track *track);
/* Chooses counting, path references or steps, as view and trace allow, and prepares for that. */
enum detail merger_choose_detail(struct merger *merger);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * All the work on one chunk that needs no earlier chunk, and so can be done on any thread: its flow,
 * the times of its instructions, and the view's partial result.
 */
#ifndef SPT_LIB_MERGE_TASK_H
#define SPT_LIB_MERGE_TASK_H

#include "lib/merge/chunker.h"
#include "lib/merge/view.h"

struct task {
	struct job job;
	struct flow_batch batch;
	bool has_refs;
	struct path_refs refs;
	/*
	 * Times depend on where the stream's clocks stood before the chunk. A worker supposes that
	 * they stood at the chunk's first timestamp, as they nearly always do.
	 */
	bool has_curve;
	struct moment supposed_start;
	struct time_curve curve;
	bool has_partial;
	void *partial; /* see struct chunk_view */
	u32 thread;    /* that ran it; for the pipeline */
};

/* What is the same for all tasks. */
struct task_plan {
	struct flow *flow;
	struct path_summaries *summaries;
	struct view *view;
	const struct chunk_view *by_chunk;
	bool needs_edges;
	_Atomic bool
		packet_times; /* so there are no curves; may change before a timeline_restore() */
	bool adds_events;     /* the merge may, to steps; so only it can draw their curves */
	bool needs_spacing;
};

/* The private state of one thread. */
struct task_worker {
	const struct task_plan *plan;
	struct flow_worker *flow;
	struct time_bounder bounder;
	void *scratch; /* see struct chunk_view */
};

void task_worker_init(struct task_worker *worker, const struct task_plan *plan);
void task_worker_free(struct task_worker *worker);

/* Does all that it can for @task->job. The rest of @task is zeroed, or holds an earlier result. */
void task_run(struct task_worker *worker, struct task *task);
/* For the views' thread: finds the path references that task_run() could not, or else lists steps. */
void task_complete_flow(struct task_worker *worker, struct task *task);
/* For the views' thread: redoes the curve and the partial result, unless @start is as supposed. */
void task_complete_times(struct task_worker *worker, struct task *task, const struct moment *start,
			 u64 earlier_cycles);
void task_free(const struct task_plan *plan, struct task *task);

/*
 * Sets @run to the next run of @range, which is the @index'th of the batch. @run must have no references
 * before the first. Returns false after the last.
 */
bool task_next_run(const struct task_plan *plan, const struct task *task,
		   const struct path_ref_range *range, u32 index, struct path_ref_run *run);

#endif

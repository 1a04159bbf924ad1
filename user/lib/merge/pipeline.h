/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Decodes a chunker's jobs on several threads, a limited number ahead, and returns them in the
 * chunker's order. The caller's thread also decodes jobs when it would otherwise have to wait.
 */
#ifndef SPT_LIB_MERGE_PIPELINE_H
#define SPT_LIB_MERGE_PIPELINE_H

#include "lib/merge/task.h"

struct pipeline;

struct pipeline *pipeline_start(struct chunker *chunker, const struct task_plan *plan,
				unsigned int nr_threads);
/* Needs every task that was taken to have been recycled. */
void pipeline_finish(struct pipeline *pipeline);

/* That of the caller's thread. */
struct task_worker *pipeline_worker(struct pipeline *pipeline);
/* The job of the next task, or NULL at the end. */
const struct job *pipeline_peek(struct pipeline *pipeline);
struct task *pipeline_take(struct pipeline *pipeline);
void pipeline_recycle(struct pipeline *pipeline, struct task *task);

/* Drops the tasks that are queued, so that the chunker can be rewound. */
void pipeline_flush(struct pipeline *pipeline);
/* Queues the chunker's next jobs, after a flush. */
void pipeline_fill(struct pipeline *pipeline);
/* Decodes @job at once, on the caller's thread, as if it had been taken. */
struct task *pipeline_decode(struct pipeline *pipeline, const struct job *job);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A snapshot of the running processes, with their threads and mappings. Zero-initialise it. */
#ifndef SPT_RECORD_HOST_PROCESSES_H
#define SPT_RECORD_HOST_PROCESSES_H

#include "lib/base/table.h"
#include "lib/capture/task-event.h"

struct processes {
	struct table by_pid;
	struct table texts;
	size_t text_size;
};

/* Returns a copy of @event whose strings live as long as @processes. */
struct task_event processes_keep(struct processes *processes, const struct task_event *event);
const char *processes_keep_text(struct processes *processes, const char *text);
/* Updates the snapshot to the state after @event. */
void processes_apply(struct processes *processes, const struct task_event *event);
/* Both report thread names and mappings, with the time BEFORE_TRACE. */
void processes_describe(const struct processes *processes, u64 pid, task_event_handler *handle,
			void *context);
void processes_describe_all(const struct processes *processes, task_event_handler *handle,
			    void *context);
void processes_free(struct processes *processes);

#endif

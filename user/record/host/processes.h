/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The living processes at one moment, with their threads and mappings. All zeroes is none. */
#ifndef SPT_RECORD_HOST_PROCESSES_H
#define SPT_RECORD_HOST_PROCESSES_H

#include "lib/base/table.h"
#include "lib/capture/task-event.h"

struct processes {
	struct table by_pid;
	struct table texts;
	size_t text_size;
};

/* A copy of @event whose texts last as long as @processes. */
struct task_event processes_keep(struct processes *processes, const struct task_event *event);
const char *processes_keep_text(struct processes *processes, const char *text);
/* Moves the moment on, past @event. */
void processes_apply(struct processes *processes, const struct task_event *event);
/* Each reports names and mappings, dated BEFORE_TRACE. */
void processes_describe(const struct processes *processes, u64 pid, task_event_handler *handle,
			void *context);
void processes_describe_all(const struct processes *processes, task_event_handler *handle,
			    void *context);
void processes_free(struct processes *processes);

#endif

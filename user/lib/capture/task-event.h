/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Sideband on its way into a capture, before the code that it maps has been stored. */
#ifndef SPT_LIB_CAPTURE_TASK_EVENT_H
#define SPT_LIB_CAPTURE_TASK_EVENT_H

#include "lib/capture/format.h"

/* The time given to state that already existed when the trace began. */
#define BEFORE_TRACE 0

/* The path of a kernel event which says that code is gone. */
#define FREED_PATH "[freed]"

/* A file as the kernel saw it when it was mapped; all zero for memory without one. */
struct file_identity {
	u64 major;
	u64 minor;
	u64 inode;
	u64 mtime_ns; /* 0 if unknown */
};

struct task_event {
	struct sideband_event sideband;
	struct file_identity file; /* of an mmap */
};

static inline bool is_of_process(const struct task_event *event)
{
	return event->sideband.kind <= SIDEBAND_MMAP;
}

/* The event's texts last only for the call. */
typedef void task_event_handler(void *context, const struct task_event *event);

#endif

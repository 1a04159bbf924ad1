/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Holds the sideband for rings that wrap. It keeps the events that the trace in the rings may need,
 * and merges older ones into a snapshot of the processes, so that memory stays bounded even over
 * months.
 */
#ifndef SPT_RECORD_MODULE_BACKLOG_H
#define SPT_RECORD_MODULE_BACKLOG_H

#include "lib/base/vec.h"
#include "record/host/processes.h"

struct task_switch {
	u64 time;
	u32 pid;
	u32 tid;
	u32 other_pid;
	u32 other_tid : 30;
	u32 preempted : 1;
	u32 guest : 1;
	const char *comm;
};

struct cpu_backlog {
	VEC(struct task_switch) switches;
	u64 horizon; /* the ring has no trace from before this time; U64_MAX if it has none */
};

struct backlog {
	u64 ring_size;
	struct processes earlier; /* as they were before the first of @events */

	/* Private. */
	VEC(struct task_event) events;
	VEC(struct cpu_backlog) cpus;
	u64 sequence;
	size_t live_text_size; /* after the last compaction */
	u64 unrepaired_loss;   /* time of a loss not yet filled in from /proc, or 0 */
};

/* A task_event_handler. Each CPU's events come in order. */
void backlog_add(void *backlog, const struct task_event *event);
void backlog_set_horizon(struct backlog *backlog, u64 cpu, u64 time);
/* Drops the events that are older than the trace in the rings (see cpu_backlog.horizon). */
void backlog_trim(struct backlog *backlog);
/* Reports the switches of the CPUs that have trace, and the events of the processes they ran. */
void backlog_select(const struct backlog *backlog, task_event_handler *handle, void *context);
void backlog_free(struct backlog *backlog);

/* Saves it as text, for a later run of spt to continue. Check @file for write errors. */
void backlog_write(const struct backlog *backlog, FILE *file);
int backlog_read(struct backlog *backlog, const char *path);

#endif

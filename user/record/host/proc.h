/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads from /proc the threads and mappings of processes that began before the trace. */
#ifndef SPT_RECORD_HOST_PROC_H
#define SPT_RECORD_HOST_PROC_H

#include <sys/types.h>
#include <stdio.h>

#include "lib/capture/task-event.h"

/*
 * Reports each thread's name and each executable mapping of the process @pid, or of every process
 * if that is 0, dated BEFORE_TRACE. What cannot be read is left out.
 */
void proc_scan(u64 pid, task_event_handler *handle, void *context);

/* Reads a file /proc/PID/maps. One that could not be opened is empty. */
struct proc_maps {
	FILE *file;
	char *line;
	size_t size;
	/* Of the last mapping. */
	bool is_executable;
	bool is_shared;
};

#define PROC_MAPS(name, opened) \
	__cleanup(proc_maps_close) struct proc_maps name = { .file = opened }

/* The mapping's path is valid until the next call. */
bool proc_maps_next(struct proc_maps *maps, struct task_event *mapping);
/* Reads on to the mapping that holds @address. */
bool proc_maps_find(struct proc_maps *maps, u64 address, struct task_event *mapping);
void proc_maps_close(struct proc_maps *maps);

/* The name under /proc that leads to the mapped file, even a deleted one; to be freed. */
char *proc_mapped_file(const struct sideband_event *mapping);

/* Finds whom the user wants to trace. Both return 0, in silence, if there is no such thing. */
pid_t find_process_of_thread(pid_t tid);
/* @name is a path in the hierarchy of version 2, or else the cgroup's folder. */
u64 find_cgroup_id(const char *name);

/*
 * Whether a running process has other bytes in @mapping than the mapped file has. Breakpoints do
 * not count, since a uprobe or a debugger still runs the instruction that it has displaced. False
 * if the process has gone, or if its memory may not be read.
 */
bool code_is_patched(const struct sideband_event *mapping);

#endif

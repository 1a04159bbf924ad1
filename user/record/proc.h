/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What /proc says of processes that are older than their trace. */
#ifndef SPT_RECORD_PROC_H
#define SPT_RECORD_PROC_H

#include "capture/task-event.h"

/*
 * Reports each thread's name and each executable mapping of the process @pid, or of every process
 * if that is 0, dated BEFORE_TRACE. What cannot be read is left out.
 */
void proc_scan(u64 pid, task_event_handler *handle, void *context);

/* Parses a line of /proc/PID/maps, into which the path then points. True if it is executable. */
bool proc_parse_mapping(char *line, struct task_event *mapping);

/* The name under /proc that leads to the mapped file, even a deleted one; to be freed. */
char *proc_mapped_file(const struct sideband_event *mapping);

#endif

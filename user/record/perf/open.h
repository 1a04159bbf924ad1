/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Opening the kernel's perf events, and explaining its refusals. */
#ifndef SPT_RECORD_PERF_OPEN_H
#define SPT_RECORD_PERF_OPEN_H

#include <linux/perf_event.h>
#include <sched.h>

#include "lib/base/util.h"

/* As a thread, every thread of the CPU; as a CPU, wherever the thread runs. */
#define PERF_ANY (-1)

/*
 * Returns the descriptor, or -1 with errno set and no message: ESRCH for a thread that has ended,
 * ENODEV for a CPU that is offline. Before Linux 6.0, takes PERF_FORMAT_LOST and build_id out of
 * @attr.
 */
int perf_open(struct perf_event_attr *attr, pid_t tid, int cpu);
/* The cause of the errno value @error from perf_open(), and the remedy; to be freed. */
char *perf_refusal(const struct perf_event_attr *attr, pid_t tid, int error);

/* The value of /proc/sys/kernel/perf_event_@name, or 0. */
s64 perf_setting(const char *name);
/* Prints the reason if it fails. */
int perf_online_cpus(cpu_set_t *cpus);
/* Events take a descriptor for each CPU and thread. Call it after forking any command. */
void perf_raise_file_limit(void);

#endif

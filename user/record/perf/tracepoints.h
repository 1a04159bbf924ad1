/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The running kernel's tracepoints: finding them by name, and describing them in a perf.data. */
#ifndef SPT_RECORD_PERF_TRACEPOINTS_H
#define SPT_RECORD_PERF_TRACEPOINTS_H

#include "lib/format/perf/writer.h"

struct tracepoint {
	char *system;
	char *name;
	char *full_name; /* "system:name" */
	u64 id;		 /* the config of its perf event */
};

struct tracepoints {
	VEC(struct tracepoint) list;
};

#define TRACEPOINT_LIST "/sys/kernel/tracing/available_events"

/*
 * Adds those that match @pattern, a shell pattern in any letter case, unless they are there.
 * Returns how many match, or -1 after saying why the kernel's list cannot be read.
 */
int tracepoints_add(struct tracepoints *tracepoints, const char *pattern);
const struct tracepoint *tracepoints_find(const struct tracepoints *tracepoints, u64 id);
void tracepoints_free(struct tracepoints *tracepoints);

/* Without their formats, perf refuses a file that has tracepoints. */
void perf_add_tracepoints(struct perf_writer *writer, const struct tracepoints *tracepoints);

#endif

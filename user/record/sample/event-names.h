/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Events by the names that perf knows them by. */
#ifndef SPT_RECORD_SAMPLE_EVENT_NAMES_H
#define SPT_RECORD_SAMPLE_EVENT_NAMES_H

#include <sched.h>

#include "record/perf/tracepoints.h"

struct named_event {
	char *name;
	struct perf_event_attr attr; /* only the fields that the name determines */
	cpu_set_t cpus;		     /* that have its PMU; none means all */
	bool has_modes;		     /* the name has a u, k or h modifier */
};

struct named_events {
	VEC(struct named_event) list;
	struct tracepoints tracepoints;
};

/* Adds the events of a list such as "cycles:u,cpu/event=0x3c/,sched:*". Prints any error. */
int named_events_parse(struct named_events *events, const char *list);
void named_events_free(struct named_events *events);

#endif

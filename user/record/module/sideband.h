/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads the module's ftrace events, through a private instance. */
#ifndef SPT_RECORD_MODULE_SIDEBAND_H
#define SPT_RECORD_MODULE_SIDEBAND_H

#include <sched.h>

#include "lib/capture/ftrace-events.h"
#include "lib/capture/task-event.h"

struct module_sideband;

typedef void marker_handler(void *context, const struct ftrace_event *marker);

/* NULL if ftrace can be used. Else the blocker and the next step, to be freed. */
char *module_sideband_probe(void);

/* Only the trace's owner uses either, so one that is in the way is a leftover. */
#define RECORDER_INSTANCE "spt-record"
#define DETACHED_INSTANCE "spt-start"

/* Begins to collect events in a new @instance, in place of any old one. */
struct module_sideband *module_sideband_create(const char *instance);
/*
 * For DETACHED_INSTANCE, which nobody drains: makes the events last as long as a ring's trace.
 * Switches get an instance of their own, so that they push nothing else out. No @cpus means all.
 */
int module_sideband_fit_rings(struct module_sideband *sideband, const cpu_set_t *cpus,
			      u64 ring_size);
/* If a drain has found that instance overwritten: the time from which it was whole. Else 0. */
u64 module_sideband_switches_since(const struct module_sideband *sideband, u64 cpu);
bool module_sideband_exists(const char *instance);
struct module_sideband *module_sideband_open(const char *instance);
/* Hands out the events so far; each CPU's come in order. */
void module_sideband_drain(struct module_sideband *sideband, task_event_handler *handle,
			   void *context);
/* Says where a drain is to hand what was written to trace_marker. */
void module_sideband_on_marker(struct module_sideband *sideband, marker_handler *handle,
			       void *context);
/* An instance that is kept goes on collecting. */
void module_sideband_close(struct module_sideband *sideband, bool keep_instance);

#endif

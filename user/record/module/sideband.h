/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads the module's ftrace events, through a private instance. */
#ifndef SPT_RECORD_MODULE_SIDEBAND_H
#define SPT_RECORD_MODULE_SIDEBAND_H

#include <sched.h>

#include "lib/capture/ftrace-events.h"
#include "lib/capture/task-event.h"

struct module_sideband;

typedef void marker_handler(void *context, const struct ftrace_event *marker);

/* NULL if ftrace can be used. Else an allocated message with the problem and its remedy. */
char *module_sideband_probe(void);

/* Only the trace's owner uses these, so an existing one is left over from an earlier run. */
#define RECORDER_INSTANCE "spt-record"
#define DETACHED_INSTANCE "spt-start"

/* Begins to collect events in a new @instance, in place of any old one. */
struct module_sideband *module_sideband_create(const char *instance);
/*
 * For DETACHED_INSTANCE, which is not drained while it runs: sizes ftrace's buffers to cover as
 * much time as a ring's trace. Context switches get their own instance, so that they do not push
 * out other events. An empty @cpus means all.
 */
int module_sideband_fit_rings(struct module_sideband *sideband, const cpu_set_t *cpus,
			      u64 ring_size);
/*
 * If a drain found that @cpu's switches were overwritten, the time from which they are complete.
 * Otherwise 0.
 */
u64 module_sideband_switches_since(const struct module_sideband *sideband, u64 cpu);
bool module_sideband_exists(const char *instance);
struct module_sideband *module_sideband_open(const char *instance);
/* Passes the events so far to @handle. Each CPU's events come in order. */
void module_sideband_drain(struct module_sideband *sideband, task_event_handler *handle,
			   void *context);
/* Sets the handler that a drain calls for text that was written to trace_marker. */
void module_sideband_on_marker(struct module_sideband *sideband, marker_handler *handle,
			       void *context);
/* With @keep_instance, the ftrace instance stays and goes on collecting. */
void module_sideband_close(struct module_sideband *sideband, bool keep_instance);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Collects markers and the ftrace events that the user asked for, for a capture. These events have
 * their own ftrace instance, so that a flood of them cannot push out sideband records.
 */
#ifndef SPT_RECORD_MODULE_EVENT_LOG_H
#define SPT_RECORD_MODULE_EVENT_LOG_H

#include "lib/base/table.h"
#include "lib/capture/ftrace-events.h"
#include "lib/capture/writer.h"
#include "record/host/event-formats.h"
#include "record/host/ftrace-instance.h"
#include "record/module/device.h"
#include "record/recorder/trace-options.h"

struct logged_event {
	u64 time;
	char *line; /* in the capture's format */
};

/* All zeroes is a log that takes only markers. */
struct event_log {
	/* Private. */
	const struct module_device *device;
	struct ftrace_instance instance;
	struct event_formats formats;
	struct table threads; /* by ftrace's ID, during a drain */
	VEC(struct logged_event) events;
	size_t bytes; /* of their lines */
	u64 horizon;
	u64 losses; /* how often ftrace's buffer has overflowed */
};

/*
 * The trace's owner calls this before the start, because enabling an event patches the kernel's
 * code. Events are collected only while the trace runs.
 */
int event_log_create(struct event_log *log, const struct module_device *device,
		     const struct trace_options *options);
/* The name of its ftrace instance. The module, given that, keeps other tasks' events out. */
const char *event_log_instance(const struct trace_options *options);
/* Attaches to the events of "spt start", and reads those that event_log_keep() wrote to @path. */
int event_log_attach(struct event_log *log, const struct module_device *device, const char *path);
/* The caller checks @file for write errors. */
void event_log_keep(const struct event_log *log, FILE *file);
void event_log_close(struct event_log *log, bool keep_instance);

/* A marker_handler. */
void event_log_add(void *log, const struct ftrace_event *event);
/* Reads ftrace's pending events, and drops all that are older than the time @horizon. */
void event_log_collect(struct event_log *log, u64 horizon);
void event_log_write(const struct event_log *log, struct capture_writer *capture);
/* For a stream: collects, writes and forgets. The @last call warns of losses. */
void event_log_stream(struct event_log *log, struct capture_writer *capture, bool last);

#endif

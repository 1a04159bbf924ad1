/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Markers, and the ftrace events that the user asked for, on their way into a capture. The events
 * have an instance of their own, so that no flood of them can cost the sideband a record.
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
	char *line; /* as the capture has it */
};

/* All zeroes is a log that takes only markers. */
struct event_log {
	/* Private. */
	struct ftrace_instance instance;
	struct event_formats formats;
	struct table comms; /* by tid, during a drain */
	VEC(struct logged_event) events;
	size_t bytes; /* of their lines */
	u64 horizon;
	u64 losses; /* how often ftrace's buffer has overflowed */
};

/*
 * For the trace's owner, before the start, because enabling an event changes the kernel's code.
 * Events are collected only while the trace runs.
 */
int event_log_create(struct event_log *log, const struct module_device *device,
		     const struct trace_options *options);
/* Takes up the events of "spt start", with those that event_log_keep() wrote to @path. */
int event_log_attach(struct event_log *log, const char *path);
/* Errors stay in @file. */
void event_log_keep(const struct event_log *log, FILE *file);
void event_log_close(struct event_log *log, bool keep_instance);

/* A marker_handler. */
void event_log_add(void *log, const struct ftrace_event *event);
/* Takes in what ftrace has, and forgets all from before @horizon. */
void event_log_collect(struct event_log *log, u64 horizon);
void event_log_write(const struct event_log *log, struct capture_writer *capture);
/* For a stream: collects, writes and forgets. The @last call warns of losses. */
void event_log_stream(struct event_log *log, struct capture_writer *capture, bool last);

#endif

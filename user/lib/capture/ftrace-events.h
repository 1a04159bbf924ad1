/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The ftrace events and markers that were recorded beside a trace. */
#ifndef SPT_LIB_CAPTURE_FTRACE_EVENTS_H
#define SPT_LIB_CAPTURE_FTRACE_EVENTS_H

#include "lib/base/vec.h"
#include "lib/capture/format.h"

#define CAPTURE_EVENTS "events"

/* These names have no "system:" prefix, so they cannot clash with a kernel event. */
#define FTRACE_MARKER "marker"
#define FTRACE_LOST   "lost"

/* Longer texts are cut, so that a line of output has a bound. */
#define MAX_FTRACE_NAME 128
#define MAX_FTRACE_TEXT 4096

/* In a capture that has been read, no text is NULL, and all are printable UTF-8. */
struct ftrace_event {
	u64 time; /* on the sideband's clock */
	u64 cpu;
	u64 tid;
	u64 interrupt; /* 1 if it happened in an interrupt's handler, hard or soft */
	const char *comm;
	const char *name; /* "sched:sched_wakeup", FTRACE_MARKER or FTRACE_LOST */
	const char *text; /* the fields as ftrace prints them, or the marker's text */
	/* Not stored in the file. Set if the event's position in the trace is ambiguous. */
	bool approximate;
};

struct ftrace_events {
	VEC(struct ftrace_event) list; /* by time */
	char *text;		       /* the memory that their strings point into */
	u64 nr_records;		       /* those of unknown kinds too */
	bool ends_in_line;
};

extern const struct record_format ftrace_event_format;

/*
 * Reads the file that openat() finds, if there is one; @name is for messages. With
 * @needs_line_end, a last line without one is left out.
 */
int ftrace_events_read(struct ftrace_events *events, const char *name, int directory,
		       const char *path, bool needs_line_end);
void ftrace_events_free(struct ftrace_events *events);

#endif

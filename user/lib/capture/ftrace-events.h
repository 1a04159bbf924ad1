/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The ftrace events and markers that were recorded beside a trace. */
#ifndef SPT_LIB_CAPTURE_FTRACE_EVENTS_H
#define SPT_LIB_CAPTURE_FTRACE_EVENTS_H

#include "lib/base/table.h"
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

/* Some lines in a row, with events of one source in the order of time. */
struct ftrace_run {
	u64 source;
	u64 first_time;
	u64 last_time;
	u64 offset;
	u32 size;
	u32 count;
	u64 index; /* of its first event */
};

/*
 * A translated program logs every system call, so the events may not fit into memory. They stay in
 * their file, and this is its index. It numbers them by source, and then by time. The source is the
 * CPU, or with @by_thread the thread. All zeroes stands for no file.
 */
struct ftrace_events {
	bool by_thread;
	bool is_open;
	int fd;
	VEC(struct ftrace_run) runs;
	u64 count;
	u64 nr_records; /* those of unknown kinds too */
	bool ends_in_line;
};

/* Holds the runs that were read last. To initialise one, zero it and set @events. */
struct ftrace_reader {
	const struct ftrace_events *events;
	struct table loaded; /* by offset */
	const struct loaded_run *latest;
};

extern const struct record_format ftrace_event_format;

/*
 * Checks and indexes the file that openat() finds, if there is one; @name is for messages. With
 * @needs_line_end, a last line without one is left out. Set @events->by_thread first.
 */
int ftrace_events_open(struct ftrace_events *events, const char *name, int directory,
		       const char *path, bool needs_line_end);
void ftrace_events_free(struct ftrace_events *events);

/* The event and its texts last only until the next call with @reader. */
const struct ftrace_event *ftrace_event_at(struct ftrace_reader *reader, u64 index);
/* How many events come before those that @source has from @time on. */
u64 ftrace_count_before(struct ftrace_reader *reader, u64 source, u64 time);
void ftrace_reader_free(struct ftrace_reader *reader);

/*
 * Returns what a listing shows of @event: its name, its text and whether it is approximate. Equal
 * events share one copy, which lasts until table_free(@kept, free).
 */
const struct ftrace_event *ftrace_event_keep(struct table *kept, const struct ftrace_event *event);

#endif

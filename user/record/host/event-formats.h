/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Formats the raw records of the kernel's tracepoints as text, as ftrace does. */
#ifndef SPT_RECORD_HOST_EVENT_FORMATS_H
#define SPT_RECORD_HOST_EVENT_FORMATS_H

#include <event-parse.h>

#include "lib/base/util.h"

/* All zeroes to begin with. */
struct event_formats {
	struct tep_handle *parser;
	struct trace_seq text;
	bool has_symbols;
};

/* Reads the running kernel's format of one event. Prints the reason if it fails. */
struct tep_event *event_formats_add(struct event_formats *formats, const char *system,
				    const char *name);
/* Returns a record's fields as text, valid until the next call. Add its event's format first. */
const char *event_formats_print(struct event_formats *formats, const void *data, size_t size);
void event_formats_free(struct event_formats *formats);

#endif

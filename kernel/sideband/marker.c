// SPDX-License-Identifier: GPL-2.0
/*
 * What a program writes to trace_marker goes only into the ftrace buffer whose file it opened,
 * which is usually the machine's main one.  This repeats it as an event that any instance can take.
 */
#include <linux/sched.h>
#include <linux/trace.h>
#include <linux/trace_events.h>

#include "core/cpu.h"
#include "core/freeze.h"
#include "sideband/events.h"

/* As in tracefs's events/ftrace/print/format. */
struct marker_record {
	struct trace_entry header;
	unsigned long ip;
	char text[];
};

/* Context: preemption off. */
static void on_marker(struct trace_export *export, const void *data, unsigned int size)
{
	const struct marker_record *record = data;
	size_t room = min_t(size_t, size - sizeof(*record), SPT_EVENT_PATH_SIZE);

	if (size > sizeof(*record) && spt_cpu_is_armed() && spt_follows_markers() &&
	    !spt_is_frozen() && !spt_is_paused())
		trace_spt_marker(spt_ids_of(current).tid, record->text,
				 strnlen(record->text, room));
}

static struct trace_export marker_export = { .write = on_marker, .flags = TRACE_EXPORT_MARKER };

/* ftrace calls this when spt_marker is first enabled, and the next when it is last disabled. */
int spt_markers_begin(void)
{
	return register_ftrace_export(&marker_export);
}

void spt_markers_end(void)
{
	unregister_ftrace_export(&marker_export);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "base/message.h"
#include "record/event-formats.h"
#include "record/ftrace-instance.h"
#include "record/module-sideband.h"

#define EVENT_SYSTEM "simple_pt"
#define MARKER_EVENT "spt_marker"

static const char *const event_names[] = {
	[SIDEBAND_EXEC] = "spt_exec", [SIDEBAND_FORK] = "spt_fork",
	[SIDEBAND_EXIT] = "spt_exit", [SIDEBAND_COMM] = "spt_comm",
	[SIDEBAND_MMAP] = "spt_mmap", [SIDEBAND_SWITCH] = "spt_switch",
};

struct module_sideband {
	struct ftrace_instance instance;
	struct event_formats all_formats;
	struct tep_event *formats[ARRAY_SIZE(event_names)];
	struct tep_event *marker_format;
	marker_handler *handle_marker;
	void *marker_context;
	/* During a drain. */
	task_event_handler *handle;
	void *context;
};

char *module_sideband_probe(void)
{
	const char *tracefs = tracefs_tracing_dir();
	__autofree char *instances = NULL;

	if (!tracefs)
		return xstrdup("tracefs is not mounted; run spt with sudo");
	instances = xasprintf("%s/instances", tracefs);
	if (access(instances, W_OK))
		return xasprintf("cannot write to %s: %m; run spt with sudo", instances);
	return NULL;
}

bool module_sideband_exists(const char *instance)
{
	return tracefs_instance_exists(instance);
}

static int read_formats(struct module_sideband *sideband)
{
	struct event_formats *all = &sideband->all_formats;

	for (size_t kind = 0; kind < ARRAY_SIZE(event_names); kind++) {
		sideband->formats[kind] = event_formats_add(all, EVENT_SYSTEM, event_names[kind]);
		if (!sideband->formats[kind])
			return -1;
	}
	/* An older module may be loaded. */
	if (tracefs_event_file_exists(NULL, EVENT_SYSTEM, MARKER_EVENT, "format"))
		sideband->marker_format = event_formats_add(all, EVENT_SYSTEM, MARKER_EVENT);
	return 0;
}

struct module_sideband *module_sideband_open(const char *instance)
{
	struct module_sideband *sideband = xcalloc(1, sizeof(*sideband));

	if (ftrace_instance_open(&sideband->instance, instance) || read_formats(sideband)) {
		module_sideband_close(sideband, false);
		return NULL;
	}
	return sideband;
}

struct module_sideband *module_sideband_create(const char *instance)
{
	struct module_sideband *sideband = xcalloc(1, sizeof(*sideband));

	if (ftrace_instance_create(&sideband->instance, instance) || read_formats(sideband) ||
	    ftrace_instance_set(&sideband->instance, "events/" EVENT_SYSTEM "/enable", "1")) {
		module_sideband_close(sideband, false);
		return NULL;
	}
	return sideband;
}

void module_sideband_close(struct module_sideband *sideband, bool keep_instance)
{
	ftrace_instance_close(&sideband->instance, keep_instance);
	event_formats_free(&sideband->all_formats);
	free(sideband);
}

void module_sideband_on_marker(struct module_sideband *sideband, marker_handler *handle,
			       void *context)
{
	sideband->handle_marker = handle;
	sideband->marker_context = context;
}

/* A field that the event lacks is 0 here, and NULL below. */
static u64 number_field(struct tep_event *format, struct tep_record *record, const char *name)
{
	unsigned long long value = 0;

	tep_get_field_val(NULL, format, name, record, &value, 0);
	return value;
}

static const char *text_field(struct tep_event *format, struct tep_record *record, const char *name)
{
	int length;

	return tep_get_field_raw(NULL, format, name, record, &length, 0);
}

static void fill_mapping(struct module_sideband *sideband, struct tep_record *record,
			 struct task_event *mapping)
{
	struct sideband_event *event = &mapping->sideband;
	struct tep_event *format = sideband->formats[SIDEBAND_MMAP];

	mapping->file = (struct file_identity){
		.major = number_field(format, record, "major"),
		.minor = number_field(format, record, "minor"),
		.inode = number_field(format, record, "inode"),
		.mtime_ns = number_field(format, record, "mtime_ns"),
	};

	event->address = number_field(format, record, "address");
	event->length = number_field(format, record, "length");
	event->offset = number_field(format, record, "offset");
	event->path = text_field(format, record, "path");
	if (!*event->path)
		event->path = mapping->file.inode ? "[path too long]" : "[anon]";
}

static void add_event(struct module_sideband *sideband, struct tep_record *record, int type)
{
	for (size_t kind = 0; kind < ARRAY_SIZE(event_names); kind++) {
		struct tep_event *format = sideband->formats[kind];

		if (format->id != type)
			continue;

		struct task_event event = {};

		event.sideband = (struct sideband_event){
			.kind = kind,
			.time = record->ts,
			.cpu = record->cpu,
			.pid = number_field(format, record, "pid"),
			.tid = number_field(format, record, "tid"),
			.parent_pid = number_field(format, record, "parent_pid"),
			.parent_tid = number_field(format, record, "parent_tid"),
			.comm = text_field(format, record, "comm"),
		};

		if (kind == SIDEBAND_MMAP)
			fill_mapping(sideband, record, &event);
		sideband->handle(sideband->context, &event);
	}
}

static void add_loss(struct module_sideband *sideband, const struct tep_record *next)
{
	struct sideband_event event = {
		.kind = SIDEBAND_LOST,
		.time = next->ts,
		.cpu = next->cpu,
		.count = max(next->missed_events, 0),
	};

	sideband->handle(sideband->context, &(struct task_event){ .sideband = event });
}

static void add_marker(struct module_sideband *sideband, struct tep_record *record)
{
	struct tep_event *format = sideband->marker_format;
	struct ftrace_event marker = {
		.time = record->ts,
		.cpu = record->cpu,
		.tid = number_field(format, record, "tid"),
		.comm = text_field(format, record, "comm"),
		.name = FTRACE_MARKER,
		.text = text_field(format, record, "text"),
	};

	if (sideband->handle_marker)
		sideband->handle_marker(sideband->marker_context, &marker);
}

static void add_record(void *context, struct tep_record *record)
{
	struct module_sideband *sideband = context;
	int type = tep_data_type(sideband->all_formats.parser, record);

	if (record->missed_events)
		add_loss(sideband, record);
	if (sideband->marker_format && sideband->marker_format->id == type)
		add_marker(sideband, record);
	else
		add_event(sideband, record, type);
}

void module_sideband_drain(struct module_sideband *sideband, task_event_handler *handle,
			   void *context)
{
	sideband->handle = handle;
	sideband->context = context;
	ftrace_instance_drain(&sideband->instance, add_record, sideband);
}

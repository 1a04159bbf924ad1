// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/sysinfo.h>

#include "lib/base/message.h"
#include "lib/base/unaligned.h"
#include "record/host/event-formats.h"
#include "record/host/ftrace-instance.h"
#include "record/module/sideband.h"

#define EVENT_SYSTEM	"simple_pt"
#define SWITCH_ENABLE	"events/" EVENT_SYSTEM "/spt_switch/enable"
#define SWITCH_INSTANCE DETACHED_INSTANCE "-switches"

/*
 * A switch takes at most 52 bytes in ftrace's buffer. Each time that a traced task runs makes one
 * or two, and over 50 bytes of trace: a sync point, the time, and where the flow begins.
 */
#define SWITCH_BYTES_PER_TRACE_BYTE 2
/* Any other event comes with far more trace, such as that of an exec or of the dynamic linker. */
#define TRACE_BYTES_PER_OTHER_BYTE 4
#define MEMORY_SHARE		   8

/* The module cuts a marker to this. */
#define MAX_MARKER_LENGTH 3840

/* Most events become the record of their kind. These two are numbered after those. */
enum {
	MARKER_EVENT = NR_SIDEBAND_KINDS,
	CODE_EVENT,
	NR_EVENTS
};

static const char *const event_names[NR_EVENTS] = {
	[SIDEBAND_EXEC] = "spt_exec",	  [SIDEBAND_FORK] = "spt_fork",
	[SIDEBAND_EXIT] = "spt_exit",	  [SIDEBAND_COMM] = "spt_comm",
	[SIDEBAND_MMAP] = "spt_mmap",	  [SIDEBAND_SWITCH] = "spt_switch",
	[SIDEBAND_PATCH] = "spt_patch",	  [SIDEBAND_SYMBOL] = "spt_symbol",
	[SIDEBAND_STATUS] = "spt_status", [MARKER_EVENT] = "spt_marker",
	[CODE_EVENT] = "spt_code",
};

/* A field of an event, and that of the same name in its record. */
struct binding {
	const struct tep_format_field *from;
	const struct field_format *to;
};

/* Code comes in parts, one after another on one CPU. */
struct code_parts {
	u64 address;
	VEC(u8) bytes;
};

struct module_sideband {
	struct ftrace_instance instance;
	struct ftrace_instance switches; /* closed unless they are kept apart */
	VEC(u64) switches_since;	 /* by CPU */
	struct event_formats all_formats;
	struct tep_event *formats[NR_EVENTS];
	VEC(struct binding) bindings[NR_SIDEBAND_KINDS];
	VEC(struct code_parts) code_by_cpu;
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

/* Looking fields up by name for each event would take most of the recorder's time. */
static void bind_fields(struct module_sideband *sideband, enum sideband_kind kind)
{
	for (const struct field_format *to = sideband_formats[kind].fields; to->name; to++) {
		const struct tep_format_field *from =
			tep_find_field(sideband->formats[kind], to->name);

		if (from)
			*vec_push(&sideband->bindings[kind]) = (struct binding){ from, to };
	}
}

static int read_formats(struct module_sideband *sideband)
{
	for (size_t kind = 0; kind < NR_EVENTS; kind++) {
		const char *name = event_names[kind];

		/* An older module lacks the later ones. */
		if (!name || (kind > SIDEBAND_SWITCH &&
			      !tracefs_event_file_exists(NULL, EVENT_SYSTEM, name, "format")))
			continue;
		sideband->formats[kind] =
			event_formats_add(&sideband->all_formats, EVENT_SYSTEM, name);
		if (!sideband->formats[kind])
			return -1;
		if (kind < NR_SIDEBAND_KINDS)
			bind_fields(sideband, kind);
	}
	return 0;
}

struct module_sideband *module_sideband_open(const char *instance)
{
	struct module_sideband *sideband = xcalloc(1, sizeof(*sideband));

	if (ftrace_instance_open(&sideband->instance, instance) || read_formats(sideband) ||
	    (tracefs_instance_exists(SWITCH_INSTANCE) &&
	     ftrace_instance_open(&sideband->switches, SWITCH_INSTANCE))) {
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

int module_sideband_fit_rings(struct module_sideband *sideband, const cpu_set_t *cpus,
			      u64 ring_size)
{
	u64 limit = (u64)get_phys_pages() * getpagesize() / MEMORY_SHARE /
		    (CPU_COUNT(cpus) ?: get_nprocs_conf());
	u64 for_switches = min(ring_size * SWITCH_BYTES_PER_TRACE_BYTE, limit);
	u64 for_others = min(ring_size / TRACE_BYTES_PER_OTHER_BYTE, limit);
	struct ftrace_instance *switches = &sideband->switches;

	if (ftrace_instance_create(switches, SWITCH_INSTANCE))
		return -1;
	vec_for_each(reader, &switches->cpus)
		if ((!CPU_COUNT(cpus) || CPU_ISSET(reader->cpu, cpus)) &&
		    ftrace_instance_resize(switches, reader->cpu, for_switches))
			return -1;
	if (for_others > FTRACE_BUFFER_SIZE &&
	    ftrace_instance_resize(&sideband->instance, FTRACE_ALL_CPUS, for_others))
		return -1;
	return ftrace_instance_set(switches, SWITCH_ENABLE, "1") ?:
		       ftrace_instance_set(&sideband->instance, SWITCH_ENABLE, "0");
}

u64 module_sideband_switches_since(const struct module_sideband *sideband, u64 cpu)
{
	return cpu < sideband->switches_since.count ? sideband->switches_since.items[cpu] : 0;
}

void module_sideband_close(struct module_sideband *sideband, bool keep_instance)
{
	ftrace_instance_close(&sideband->instance, keep_instance);
	ftrace_instance_close(&sideband->switches, keep_instance);
	vec_free(&sideband->switches_since);
	event_formats_free(&sideband->all_formats);
	vec_for_each(parts, &sideband->code_by_cpu)
		vec_free(&parts->bytes);
	vec_free(&sideband->code_by_cpu);
	for (size_t kind = 0; kind < NR_SIDEBAND_KINDS; kind++)
		vec_free(&sideband->bindings[kind]);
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

/* A dynamic array's field holds its size and its offset. */
static struct bytes bytes_of(const struct tep_format_field *field, const struct tep_record *record)
{
	struct bytes bytes = { (const u8 *)record->data + field->offset, field->size };
	u32 place;

	if (!(field->flags & TEP_FIELD_IS_DYNAMIC))
		return bytes;
	place = get_le(bytes.data, sizeof(place));
	return (struct bytes){ (const u8 *)record->data + (u16)place, place >> 16 };
}

static void copy_field(const struct binding *binding, const struct tep_record *record,
		       struct sideband_event *event)
{
	struct bytes bytes = bytes_of(binding->from, record);
	void *value = (char *)event + binding->to->offset;

	if (binding->to->type == FIELD_BYTES)
		*(struct bytes *)value = bytes;
	else if (binding->to->type == FIELD_TEXT)
		*(const char **)value = *bytes.data ? (const char *)bytes.data : NULL;
	else
		*(u64 *)value = get_le(bytes.data, min(bytes.size, sizeof(u64)));
}

static void hand_out(struct module_sideband *sideband, struct sideband_event event)
{
	sideband->handle(sideband->context, &(struct task_event){ .sideband = event });
}

static void identify_file(struct tep_event *format, struct tep_record *record,
			  struct task_event *mapping)
{
	mapping->file = (struct file_identity){
		.major = number_field(format, record, "major"),
		.minor = number_field(format, record, "minor"),
		.inode = number_field(format, record, "inode"),
		.mtime_ns = number_field(format, record, "mtime_ns"),
	};
	mapping->sideband.writable = number_field(format, record, "writable");
	if (!mapping->sideband.path)
		mapping->sideband.path = mapping->file.inode ? "[path too long]" : "[anon]";
}

static void add_event(struct module_sideband *sideband, enum sideband_kind kind,
		      struct tep_record *record)
{
	struct task_event event = {
		.sideband = { .kind = kind, .time = record->ts, .cpu = record->cpu },
	};

	vec_for_each(binding, &sideband->bindings[kind])
		copy_field(binding, record, &event.sideband);
	if (kind == SIDEBAND_MMAP)
		identify_file(sideband->formats[kind], record, &event);
	if (kind != SIDEBAND_SYMBOL || event.sideband.name)
		sideband->handle(sideband->context, &event);
}

static void add_loss(struct module_sideband *sideband, const struct tep_record *next)
{
	struct sideband_event event = {
		.kind = SIDEBAND_LOST,
		.time = next->ts,
		.cpu = next->cpu,
		.count = max(next->missed_events, 0),
	};

	hand_out(sideband, event);
}

/* Returns all parts of the code so far, or none if one is missing. */
static struct bytes join_part(struct module_sideband *sideband, int cpu, u64 address, u64 offset,
			      struct bytes part)
{
	struct code_parts *parts = vec_slot(&sideband->code_by_cpu, cpu);

	if (!part.size || (offset && (address != parts->address || offset != parts->bytes.count)))
		return (struct bytes){};
	vec_reserve(&parts->bytes, offset + part.size);
	memcpy(parts->bytes.items + offset, part.data, part.size);
	parts->address = address;
	parts->bytes.count = offset + part.size;
	return (struct bytes){ parts->bytes.items, parts->bytes.count };
}

static void add_code(struct module_sideband *sideband, struct tep_event *format,
		     struct tep_record *record)
{
	__autofree char *path = xasprintf("[%s]", text_field(format, record, "owner"));
	struct bytes part = bytes_of(tep_find_field(format, "bytes"), record);
	const char *build_id = text_field(format, record, "build_id");
	u64 offset = number_field(format, record, "offset");
	bool freed = number_field(format, record, "freed");
	struct sideband_event event = {
		.kind = SIDEBAND_PATCH,
		.time = record->ts,
		.address = number_field(format, record, "address"),
		.length = number_field(format, record, "length"),
		.path = path,
		.build_id = build_id && *build_id ? build_id : NULL,
	};
	struct bytes whole = join_part(sideband, record->cpu, event.address, offset, part);

	if (part.size && offset + part.size < event.length)
		return;
	*(freed ? &event.old_bytes : &event.new_bytes) = whole;
	if (whole.size)
		hand_out(sideband, event);
	if (whole.size && !freed)
		return;
	event.kind = SIDEBAND_KERNEL;
	event.old_bytes = (struct bytes){};
	event.path = freed ? FREED_PATH : path;
	hand_out(sideband, event);
}

static void add_marker(struct module_sideband *sideband, struct tep_event *format,
		       struct tep_record *record)
{
	struct ftrace_event marker = {
		.time = record->ts,
		.cpu = record->cpu,
		.tid = number_field(format, record, "tid"),
		.comm = text_field(format, record, "comm"),
		.name = FTRACE_MARKER,
		.text = text_field(format, record, "text"),
	};
	__autofree char *cut = NULL;

	if (marker.text && strlen(marker.text) >= MAX_MARKER_LENGTH)
		marker.text = cut = xasprintf("%s...", marker.text);
	if (sideband->handle_marker)
		sideband->handle_marker(sideband->marker_context, &marker);
}

static void add_record(void *context, struct tep_record *record)
{
	struct module_sideband *sideband = context;
	int type = tep_data_type(sideband->all_formats.parser, record);

	if (record->missed_events)
		add_loss(sideband, record);
	for (size_t kind = 0; kind < NR_EVENTS; kind++) {
		struct tep_event *format = sideband->formats[kind];

		if (!format || format->id != type)
			continue;
		if (kind == MARKER_EVENT)
			add_marker(sideband, format, record);
		else if (kind == CODE_EVENT)
			add_code(sideband, format, record);
		else
			add_event(sideband, kind, record);
	}
}

static void add_switch_record(void *context, struct tep_record *record)
{
	struct module_sideband *sideband = context;

	if (record->missed_events)
		*vec_slot(&sideband->switches_since, record->cpu) = record->ts;
	add_event(sideband, SIDEBAND_SWITCH, record);
}

void module_sideband_drain(struct module_sideband *sideband, task_event_handler *handle,
			   void *context)
{
	sideband->handle = handle;
	sideband->context = context;
	ftrace_instance_drain(&sideband->switches, add_switch_record, sideband);
	ftrace_instance_drain(&sideband->instance, add_record, sideband);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <kbuffer.h>
#include <tracefs/tracefs.h>

#include "base/message.h"
#include "base/vec.h"
#include "record/module-sideband.h"

#define EVENT_SYSTEM "simple_pt"

/* For each CPU: about 200,000 context switches. */
#define BUFFER_KIB "4096"
/* More than a buffer holds, yet a drain ends even if events never cease. */
#define MAX_DRAIN_PAGES 2048

static const char *const event_names[] = {
	[SIDEBAND_EXEC] = "spt_exec", [SIDEBAND_FORK] = "spt_fork",
	[SIDEBAND_EXIT] = "spt_exit", [SIDEBAND_COMM] = "spt_comm",
	[SIDEBAND_MMAP] = "spt_mmap", [SIDEBAND_SWITCH] = "spt_switch",
};

struct cpu_reader {
	int cpu;
	int fd;
};

struct module_sideband {
	const char *name;
	struct tracefs_instance *instance;
	struct tep_handle *parser;
	struct tep_event *formats[ARRAY_SIZE(event_names)];
	VEC(struct cpu_reader) readers;
	struct kbuffer *page_parser;
	void *page;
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

static int set_option(struct module_sideband *sideband, const char *file, const char *value)
{
	if (tracefs_instance_file_write(sideband->instance, file, value) < 0)
		return fail("cannot set ftrace's %s to %s: %m", file, value);
	return 0;
}

/* Not tracefs_local_events(), which also reads all of the kernel's symbols. */
static int read_formats(struct module_sideband *sideband)
{
	for (size_t kind = 0; kind < ARRAY_SIZE(event_names); kind++) {
		int size;
		__autofree char *text = tracefs_event_file_read(sideband->instance, EVENT_SYSTEM,
								event_names[kind], "format", &size);

		if (!text || tep_parse_format(sideband->parser, &sideband->formats[kind], text,
					      size, EVENT_SYSTEM))
			return fail("cannot read the format of the ftrace event %s",
				    event_names[kind]);
	}
	return 0;
}

static int open_readers(struct module_sideband *sideband)
{
	int nr_cpus = get_nprocs_conf();

	for (int cpu = 0; cpu < nr_cpus; cpu++) {
		__autofree char *file = xasprintf("per_cpu/cpu%d/trace_pipe_raw", cpu);
		int fd = tracefs_instance_file_open(sideband->instance, file,
						    O_RDONLY | O_NONBLOCK | O_CLOEXEC);

		if (fd >= 0)
			*vec_push(&sideband->readers) = (struct cpu_reader){ cpu, fd };
		else if (errno != ENOENT && errno != ENODEV)
			return fail("cannot open ftrace's %s: %m", file);
	}
	return 0;
}

struct module_sideband *module_sideband_open(const char *instance)
{
	struct module_sideband *sideband = xcalloc(1, sizeof(*sideband));

	sideband->name = instance;
	sideband->page = xcalloc(1, getpagesize());
	sideband->parser = tep_alloc();
	sideband->page_parser = kbuffer_alloc(KBUFFER_LSIZE_8, KBUFFER_ENDIAN_LITTLE);
	if (!sideband->parser || !sideband->page_parser)
		die("out of memory");

	sideband->instance = tracefs_instance_create(instance);
	if (!sideband->instance)
		notice("error: cannot create the ftrace instance %s: %m", instance);
	if (!sideband->instance || read_formats(sideband) || open_readers(sideband)) {
		module_sideband_close(sideband, false);
		return NULL;
	}
	return sideband;
}

struct module_sideband *module_sideband_create(const char *instance)
{
	__autofree char *path = xasprintf("%s/instances/%s", tracefs_tracing_dir(), instance);
	struct module_sideband *sideband;

	if (rmdir(path) && errno != ENOENT) {
		notice("error: cannot remove %s: %m; end the program that has it open", path);
		return NULL;
	}
	sideband = module_sideband_open(instance);
	if (sideband && (set_option(sideband, "trace_clock", "x86-tsc") ||
			 set_option(sideband, "buffer_size_kb", BUFFER_KIB) ||
			 set_option(sideband, "events/" EVENT_SYSTEM "/enable", "1"))) {
		module_sideband_close(sideband, false);
		return NULL;
	}
	return sideband;
}

void module_sideband_close(struct module_sideband *sideband, bool keep_instance)
{
	vec_for_each(reader, &sideband->readers)
		close(reader->fd);
	vec_free(&sideband->readers);
	if (sideband->instance && !keep_instance && tracefs_instance_destroy(sideband->instance))
		notice("warning: cannot remove the ftrace instance %s: %m", sideband->name);
	tracefs_instance_free(sideband->instance);
	kbuffer_free(sideband->page_parser);
	tep_free(sideband->parser);
	free(sideband->page);
	free(sideband);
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

static void add_event(struct module_sideband *sideband, struct tep_record *record)
{
	int type = tep_data_type(sideband->parser, record);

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

/* @count is negative if ftrace had no room in the page to say how many. */
static void add_loss(struct module_sideband *sideband, const struct tep_record *next, int count)
{
	struct sideband_event event = {
		.kind = SIDEBAND_LOST,
		.time = next->ts,
		.cpu = next->cpu,
		.count = max(count, 0),
	};

	sideband->handle(sideband->context, &(struct task_event){ .sideband = event });
}

static void add_page(struct module_sideband *sideband, int cpu)
{
	struct kbuffer *page = sideband->page_parser;
	struct tep_record record = { .cpu = cpu };

	if (kbuffer_load_subbuffer(page, sideband->page))
		return;
	record.data = kbuffer_read_event(page, &record.ts);
	if (kbuffer_missed_events(page))
		add_loss(sideband, &record, kbuffer_missed_events(page));
	for (; record.data; record.data = kbuffer_next_event(page, &record.ts)) {
		record.size = kbuffer_event_size(page);
		add_event(sideband, &record);
	}
}

void module_sideband_drain(struct module_sideband *sideband, task_event_handler *handle,
			   void *context)
{
	bool progress = true;

	sideband->handle = handle;
	sideband->context = context;
	/* A page from each CPU in turn, so that a busy one does not starve the others. */
	for (int round = 0; progress && round < MAX_DRAIN_PAGES; round++) {
		progress = false;
		vec_for_each(reader, &sideband->readers) {
			if (read(reader->fd, sideband->page, getpagesize()) <= 0)
				continue;
			add_page(sideband, reader->cpu);
			progress = true;
		}
	}
}

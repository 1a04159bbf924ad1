// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <sys/ioctl.h>

#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/module/event-log.h"
#include "record/module/sideband.h"

#define RECORDER_EVENTS RECORDER_INSTANCE "-events"
#define DETACHED_EVENTS DETACHED_INSTANCE "-events"

/* About half a million events. */
#define MAX_KEPT_BYTES (64 * MIB)

typedef int event_visitor(struct event_log *log, const char *system, const char *name);

/* A pattern without a colon is for the name alone. */
static bool matches(const char *pattern, const char *event)
{
	return !fnmatch(pattern, strchr(pattern, ':') ? event : strchr(event, ':') + 1, 0);
}

/* @list has a SYSTEM:NAME on each line. Returns how many match, or -1. */
static int visit_events(struct event_log *log, const char *list, const char *pattern,
			event_visitor *visit)
{
	__autofree char *copy = xstrdup(list ?: "");
	int count = 0;

	for (char *rest = copy, *name; (name = strsep(&rest, "\n"));) {
		const char *system;

		if (!strchr(name, ':') || !matches(pattern, name))
			continue;
		system = strsep(&name, ":");
		if (visit && visit(log, system, name))
			return -1;
		count++;
	}
	return count;
}

static int enable_event(struct event_log *log, const char *system, const char *name)
{
	if (tracefs_event_file_write(log->instance.files, system, name, "enable", "1") < 0)
		return fail("cannot enable the ftrace event %s:%s: %m", system, name);
	return 0;
}

static int visit_wanted(struct event_log *log, const char *available,
			const struct trace_options *options, event_visitor *visit)
{
	for (size_t i = 0; i < options->nr_events; i++) {
		__autofree char *patterns = xstrdup(options->events[i]);

		for (char *rest = patterns, *pattern; (pattern = strsep(&rest, ","));) {
			int count = visit_events(log, available, pattern, visit);

			if (!count)
				return fail("no ftrace event matches '%s'; see %s/available_events",
					    pattern, tracefs_tracing_dir());
			if (count < 0)
				return -1;
		}
	}
	return 0;
}

static int add_format(struct event_log *log, const char *system, const char *name)
{
	return event_formats_add(&log->formats, system, name) ? 0 : -1;
}

static int read_formats(struct event_log *log)
{
	__autofree char *enabled =
		tracefs_instance_file_read(log->instance.files, "set_event", NULL);

	return visit_events(log, enabled, "*", add_format) < 0 ? -1 : 0;
}

static int choose_cpus(struct event_log *log, cpu_set_t cpus)
{
	if (CPU_COUNT(&cpus) &&
	    tracefs_instance_set_affinity_set(log->instance.files, &cpus, sizeof(cpus)) < 0)
		return fail("cannot set ftrace's tracing_cpumask: %m");
	return 0;
}

/* Records only while the trace runs, so that a long freeze does not push out the older events. */
static int follow_the_trace(struct ftrace_instance *instance)
{
	return ftrace_instance_set(instance, "tracing_on", "0") ||
	       ftrace_instance_set(instance, "events/simple_pt/spt_still/trigger", "traceoff") ||
	       ftrace_instance_set(instance, "events/simple_pt/spt_running/trigger", "traceon");
}

const char *event_log_instance(const struct trace_options *options)
{
	return options->detached ? DETACHED_EVENTS : RECORDER_EVENTS;
}

int event_log_create(struct event_log *log, const struct module_device *device,
		     const struct trace_options *options)
{
	const char *name = event_log_instance(options);
	__autofree char *available = NULL;

	log->device = device;
	/* A killed recorder's events would slow the machine for ever. */
	if (ftrace_instance_remove(RECORDER_EVENTS) || ftrace_instance_remove(DETACHED_EVENTS))
		return -1;
	if (!options->nr_events)
		return 0;
	available = tracefs_instance_file_read(NULL, "available_events", NULL);
	if (visit_wanted(log, available, options, NULL) ||
	    ftrace_instance_create(&log->instance, name) || follow_the_trace(&log->instance) ||
	    choose_cpus(log, options->cpus) ||
	    visit_wanted(log, available, options, enable_event) || read_formats(log)) {
		event_log_close(log, false);
		return -1;
	}
	return 0;
}

int event_log_attach(struct event_log *log, const struct module_device *device, const char *path)
{
	__cleanup(ftrace_events_free) struct ftrace_events kept = {};
	__cleanup(ftrace_reader_free) struct ftrace_reader reader = { .events = &kept };

	log->device = device;
	if (ftrace_events_open(&kept, path, AT_FDCWD, path, true))
		return -1;
	for (u64 index = 0; index < kept.count; index++)
		event_log_add(log, ftrace_event_at(&reader, index));
	if (!tracefs_instance_exists(DETACHED_EVENTS))
		return 0;
	return ftrace_instance_open(&log->instance, DETACHED_EVENTS) ?: read_formats(log);
}

void event_log_keep(const struct event_log *log, FILE *file)
{
	vec_for_each(event, &log->events)
		fputs(event->line, file);
}

static void forget_before(struct event_log *log, u64 time)
{
	size_t kept = 0;

	vec_for_each(event, &log->events) {
		if (event->time >= time) {
			log->events.items[kept++] = *event;
			continue;
		}
		log->bytes -= strlen(event->line);
		free(event->line);
	}
	log->events.count = kept;
}

void event_log_close(struct event_log *log, bool keep_instance)
{
	ftrace_instance_close(&log->instance, keep_instance);
	event_formats_free(&log->formats);
	forget_before(log, U64_MAX);
	vec_free(&log->events);
}

static void append(struct event_log *log, const struct ftrace_event *event)
{
	struct logged_event logged = { .time = event->time };
	size_t size;
	FILE *line = open_memstream(&logged.line, &size);

	if (!line)
		die("out of memory");
	record_write(line, &ftrace_event_format, event);
	fclose(line);
	log->bytes += size;
	*vec_push(&log->events) = logged;
}

static void add_loss(struct event_log *log, u64 time, u64 cpu, s64 count)
{
	__autofree char *text = count > 0 ? xasprintf("%lld event%s", count, plural(count)) : NULL;

	append(log,
	       &(struct ftrace_event){
		       .time = time, .cpu = cpu, .name = FTRACE_LOST, .text = text ?: "events" });
}

/* The older half of the time goes, again and again, until half of the room is free. */
static void make_room(struct event_log *log, const struct ftrace_event *newest)
{
	size_t count = log->events.count;
	u64 cut = U64_MAX, last = 0;

	vec_for_each(event, &log->events) {
		cut = min(cut, event->time);
		last = max(last, event->time);
	}
	while (log->bytes > MAX_KEPT_BYTES / 2) {
		cut += (last - cut) / 2 + 1;
		forget_before(log, cut);
	}
	add_loss(log, cut, newest->cpu, (s64)(count - log->events.count));
}

void event_log_add(void *context, const struct ftrace_event *event)
{
	struct event_log *log = context;
	__autofree char *text = xasprintf("%.*s", MAX_FTRACE_TEXT, event->text);
	struct ftrace_event copy = *event;

	/* ftrace ends each marker with a newline. */
	if (has_suffix(text, "\n"))
		text[strlen(text) - 1] = '\0';
	copy.text = text;
	append(log, &copy);
	if (log->bytes > MAX_KEPT_BYTES)
		make_room(log, event);
}

struct known_thread {
	int tid; /* in the trace's PID namespace, or 0 */
	char comm[];
};

/* ftrace's IDs are those of the first PID namespace, but a capture's are those of the trace's. */
static const struct known_thread *find_thread(struct event_log *log, int global_id)
{
	void **known = table_slot(&log->threads, &global_id, sizeof(global_id));
	__autofree char *comm = NULL;
	struct known_thread *thread;
	int tid;

	if (*known)
		return *known;
	tid = ioctl(log->device->fd, SIMPLE_PT_GET_LOCAL_ID, (unsigned long)global_id);
	/* The ID may be another thread's by now, or mean another one in this process's namespace. */
	if (tid > 0 &&
	    ioctl(log->device->fd, SIMPLE_PT_GET_GLOBAL_ID, (unsigned long)tid) == global_id) {
		__autofree char *path = xasprintf("/proc/%d/comm", tid);

		comm = read_first_line(path);
	}
	*known = thread = xcalloc(1, sizeof(*thread) + strlen(comm ?: "") + 1);
	thread->tid = max(tid, 0);
	stpcpy(thread->comm, comm ? trim(comm) : "");
	return thread;
}

/* Translates fields such as sched_wakeup's pid. System calls and the module need none of that. */
static void translate_ids(struct event_log *log, const struct tep_event *format, u8 *data,
			  size_t size)
{
	if (!strcmp(format->system, "syscalls") || !strcmp(format->system, "simple_pt"))
		return;
	for (const struct tep_format_field *field = format->format.fields; field;
	     field = field->next) {
		pid_t id;

		if (strcmp(field->type, "pid_t") != 0 || field->offset + sizeof(id) > size)
			continue;
		memcpy(&id, data + field->offset, sizeof(id));
		id = id > 0 ? find_thread(log, id)->tid : id;
		memcpy(data + field->offset, &id, sizeof(id));
	}
}

static void add_record(void *context, struct tep_record *record)
{
	struct event_log *log = context;
	struct tep_handle *parser = log->formats.parser;
	const struct tep_event *format = tep_find_event_by_record(parser, record);
	__autofree char *name = NULL;
	const struct known_thread *thread;

	if (record->ts < log->horizon)
		return;
	if (record->missed_events) {
		add_loss(log, record->ts, record->cpu, record->missed_events);
		log->losses++;
	}
	if (!format)
		return;
	name = xasprintf("%s:%s", format->system, format->name);
	thread = find_thread(log, tep_data_pid(parser, record));
	translate_ids(log, format, record->data, record->size);
	event_log_add(
		log, &(struct ftrace_event){
			     .time = record->ts,
			     .cpu = record->cpu,
			     .tid = thread->tid,
			     .interrupt = !!(tep_data_flags(parser, record) &
					     (TRACE_FLAG_HARDIRQ | TRACE_FLAG_SOFTIRQ)),
			     .comm = thread->comm,
			     .name = name,
			     .text = event_formats_print(&log->formats, record->data, record->size),
		     });
}

void event_log_collect(struct event_log *log, u64 horizon)
{
	log->horizon = horizon;
	forget_before(log, horizon);
	ftrace_instance_drain(&log->instance, add_record, log);
	table_free(&log->threads, free);
}

void event_log_write(const struct event_log *log, struct capture_writer *capture)
{
	__autofree char *text = NULL;
	char *end;

	if (!log->events.count)
		return;
	end = text = xcalloc(log->bytes + 1, 1);
	vec_for_each(event, &log->events)
		end = stpcpy(end, event->line);
	capture_append(capture, CAPTURE_EVENTS, text, log->bytes);
}

void event_log_stream(struct event_log *log, struct capture_writer *capture, bool last)
{
	event_log_collect(log, 0);
	event_log_write(log, capture);
	forget_before(log, U64_MAX);
	if (last && log->losses)
		capture_warn(
			capture,
			"ftrace events came too fast, and were lost in %llu place%s; ask for fewer",
			log->losses, plural(log->losses));
}

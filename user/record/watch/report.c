// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <time.h>

#include "console/json.h"
#include "console/output.h"
#include "lib/base/text.h"
#include "record/host/clock.h"
#include "record/watch/watch.h"

#define X86_USER_MODE 3

static const char *const origins[PERF_RECORD_MISC_CPUMODE_MASK + 1] = {
	[PERF_RECORD_MISC_KERNEL] = "kernel",
	[PERF_RECORD_MISC_USER] = "user",
	[PERF_RECORD_MISC_HYPERVISOR] = "hypervisor",
	[PERF_RECORD_MISC_GUEST_KERNEL] = "guest-kernel",
	[PERF_RECORD_MISC_GUEST_USER] = "guest-user",
};

struct time_text {
	char text[sizeof("2025-01-01T00:00:00.000000Z")];
};

/* Tracepoints cannot use CLOCK_REALTIME, which is not NMI-safe, so convert the time here. */
static struct time_text wall_time(u64 monotonic)
{
	u64 wall = monotonic + clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_MONOTONIC);
	time_t seconds = (time_t)(wall / NSEC_PER_SEC);
	struct time_text time;
	struct tm parts;
	size_t length = strftime(time.text, sizeof(time.text), "%FT%T", gmtime_r(&seconds, &parts));

	snprintf(time.text + length, sizeof(time.text) - length, ".%06lluZ",
		 wall % NSEC_PER_SEC / 1000);
	return time;
}

static void __printf(1, 2) text_line(const char *format, ...)
{
	char *line = line_begin();
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(line, MAX_LINE_SIZE, format, arguments);
	va_end(arguments);
	line_end(strchr(make_printable(line), '\0'));
}

/* Addresses and registers are text in hex, as many readers of JSON would round them. */
static json_t *number_value(const struct tep_format_field *field, const u8 *bytes, size_t size)
{
	u64 value = get_le(bytes, size);
	bool is_signed = field->flags & TEP_FIELD_IS_SIGNED;

	if (size < sizeof(u64))
		return json_integer((json_int_t)(is_signed ? sign_extend(value, 8 * size) : value));
	if (is_signed && (s64)value < 0)
		return json_sprintf("-0x%llx", -value);
	return json_sprintf("0x%llx", value);
}

static bool is_number_size(size_t size)
{
	return size && size <= sizeof(u64);
}

static json_t *field_value(struct tep_format_field *field, struct tep_record *record)
{
	size_t step = is_number_size(field->elementsize) ? field->elementsize : 1;
	int size = 0;
	const u8 *bytes = tep_get_field_raw(NULL, field->event, field->name, record, &size, 0);
	json_t *array;

	if (!bytes)
		return json_null();
	if (!(field->flags & TEP_FIELD_IS_ARRAY) && is_number_size(size))
		return number_value(field, bytes, size);
	/* The parser takes arrays of bytes for strings too. */
	if (field->flags & TEP_FIELD_IS_STRING && strstr(field->type, "char") &&
	    !strstr(field->type, "unsigned")) {
		__autofree char *text = xasprintf("%.*s", size, bytes);

		return json_text(text);
	}
	array = json_array();
	for (size_t at = 0; at + step <= (size_t)size; at += step)
		json_array_append_new(array, number_value(field, bytes + at, step));
	return array;
}

static json_t *all_fields(struct tep_event *event, struct tep_record *record)
{
	json_t *fields = json_object();

	for (struct tep_format_field *field = event->format.fields; field; field = field->next)
		json_object_set_new(fields, field->name, field_value(field, record));
	return fields;
}

/* A machine check is logged later by a kernel thread, so take its CPU and mode from the record. */
static void locate_machine_check(struct tep_event *event, struct tep_record *record,
				 struct perf_sample *sample)
{
	unsigned long long value;

	if (!tep_get_field_val(NULL, event, "cpu", record, &value, 0))
		sample->cpu = (s32)value;
	if (!tep_get_field_val(NULL, event, "cs", record, &value, 0) &&
	    (value & X86_USER_MODE) == X86_USER_MODE)
		sample->cpumode = PERF_RECORD_MISC_USER;
}

void report_event(bool json, struct event_formats *formats, const struct perf_sample *sample)
{
	struct tep_record record = { .data = (void *)sample->raw, .size = (int)sample->raw_size };
	struct tep_event *event = tep_find_event_by_record(formats->parser, &record);
	__autofree char *name = xasprintf("%s:%s", event->system, event->name);
	const char *text = event_formats_print(formats, sample->raw, sample->raw_size);
	struct time_text time = wall_time(sample->time);
	struct perf_sample place = *sample;
	const char *origin;

	if (!strcmp(name, "mce:mce_record"))
		locate_machine_check(event, &record, &place);
	origin = origins[place.cpumode] ?: "unknown";
	if (!json) {
		text_line("%s cpu %d %s tid %d %s: %s", time.text, place.cpu, origin,
			  (s32)place.tid, name, text);
		return;
	}
	json_line(json_pack("{s:s, s:s, s:o, s:i, s:s, s:i, s:i, s:o, s:o}", "kind", "event",
			    "time", time.text, "event", json_text(name), "cpu", place.cpu, "origin",
			    origin, "pid", (s32)place.pid, "tid", (s32)place.tid, "text",
			    json_text(text), "fields", all_fields(event, &record)));
}

void report_loss(bool json, u64 count)
{
	struct time_text time = wall_time(clock_ns(CLOCK_MONOTONIC));

	if (json)
		json_line(json_pack("{s:s, s:s, s:I}", "kind", "lost", "time", time.text, "count",
				    (json_int_t)count));
	else
		text_line("%s lost %llu event%s to a full ring; raise -m", time.text, count,
			  plural(count));
}

void report_snapshot(bool json, const char *path, const char *event, u64 cpu, u64 tid)
{
	struct time_text time = wall_time(clock_ns(CLOCK_MONOTONIC));

	if (json)
		json_line(json_pack("{s:s, s:s, s:o, s:i, s:i, s:o}", "kind", "snapshot", "time",
				    time.text, "event", json_text(event), "cpu", (int)cpu, "tid",
				    (int)tid, "path", json_text(path)));
	else
		text_line("%s snapshot of %s on cpu %llu tid %llu: %s", time.text, event, cpu, tid,
			  path);
}

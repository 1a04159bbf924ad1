// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fnmatch.h>
#include <string.h>
#include <tracefs/tracefs.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "record/perf/tracepoints.h"

#define TRACING_MAGIC	"\027\010Dtracing"
#define TRACING_VERSION "0.6"

const struct tracepoint *tracepoints_find(const struct tracepoints *tracepoints, u64 id)
{
	for (size_t i = 0; i < tracepoints->list.count; i++)
		if (tracepoints->list.items[i].id == id)
			return &tracepoints->list.items[i];
	return NULL;
}

static bool add_one(struct tracepoints *tracepoints, const char *full_name)
{
	__autofree char *system = xstrdup(full_name);
	__autofree char *text = NULL;
	char *name = system;
	u64 id;

	strsep(&name, ":");
	text = name ? tracefs_event_file_read(NULL, system, name, "id", NULL) : NULL;
	if (!text || !parse_u64(trim(text), 10, &id))
		return false;
	if (!tracepoints_find(tracepoints, id))
		*vec_push(&tracepoints->list) = (struct tracepoint){
			xstrdup(system),
			xstrdup(name),
			xstrdup(full_name),
			id,
		};
	return true;
}

int tracepoints_add(struct tracepoints *tracepoints, const char *pattern)
{
	__autofree char *all = tracefs_instance_file_read(NULL, "available_events", NULL);
	int count = 0;

	if (!all)
		return fail("cannot read " TRACEPOINT_LIST "; tracepoints need sudo, and tracefs");
	for (char *rest = all, *line; (line = strsep(&rest, "\n"));)
		count += !fnmatch(pattern, line, FNM_CASEFOLD) && add_one(tracepoints, line);
	return count;
}

void tracepoints_free(struct tracepoints *tracepoints)
{
	vec_for_each(tracepoint, &tracepoints->list) {
		free(tracepoint->system);
		free(tracepoint->name);
		free(tracepoint->full_name);
	}
	vec_free(&tracepoints->list);
}

static void put_bytes(struct perf_writer *writer, const void *bytes, size_t size)
{
	perf_add_feature(writer, PERF_FEATURE_TRACING_DATA, bytes, size);
}

static void put_string(struct perf_writer *writer, const char *text)
{
	put_bytes(writer, text, strlen(text) + 1);
}

static void put_u32(struct perf_writer *writer, u32 value)
{
	put_bytes(writer, &value, sizeof(value));
}

/* Writes a tracefs file's size, in @width bytes, and then its contents. */
static void put_file(struct perf_writer *writer, const char *path, size_t width)
{
	__autofree char *text = tracefs_instance_file_read(NULL, path, NULL);
	u64 size = text ? strlen(text) : 0;

	put_bytes(writer, &size, width);
	put_bytes(writer, text, size);
}

void perf_add_tracepoints(struct perf_writer *writer, const struct tracepoints *tracepoints)
{
	const u8 machine[] = { false /* big-endian */, sizeof(long) };

	if (!tracepoints->list.count)
		return;
	put_string(writer, TRACING_MAGIC TRACING_VERSION);
	put_bytes(writer, machine, sizeof(machine));
	put_u32(writer, getpagesize());
	put_string(writer, "header_page");
	put_file(writer, "events/header_page", sizeof(u64));
	put_string(writer, "header_event");
	put_file(writer, "events/header_event", sizeof(u64));
	put_u32(writer, 0); /* ftrace's own events */

	/* A system may come more than once. */
	put_u32(writer, tracepoints->list.count);
	vec_for_each(tracepoint, &tracepoints->list) {
		__autofree char *format =
			xasprintf("events/%s/%s/format", tracepoint->system, tracepoint->name);

		put_string(writer, tracepoint->system);
		put_u32(writer, 1);
		put_file(writer, format, sizeof(u64));
	}
	put_u32(writer, 0); /* the kernel's symbols */
	put_file(writer, "printk_formats", sizeof(u32));
	put_bytes(writer, NULL, sizeof(u64)); /* the names of tasks */
}

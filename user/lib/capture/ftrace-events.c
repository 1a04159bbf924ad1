// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "lib/base/lines.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/capture/ftrace-events.h"

#define MAX_COMM 64
#define CUT_MARK "..."

#define MAX_RUN_EVENTS	64
#define MAX_RUN_SIZE	(8 * KIB)
#define MAX_LOADED_RUNS 1024

struct loaded_run {
	const struct ftrace_run *run;
	struct ftrace_event events[]; /* followed by the text that they point into */
};

struct indexer {
	struct ftrace_events *events;
	bool needs_line_end;
	u32 max_run_events;
	size_t nr_unknown;
};

#define FIELD(name, member, type, required)                                           \
	{                                                                             \
		name, type, required, .offset = offsetof(struct ftrace_event, member) \
	}

static const struct field_format fields[] = {
	FIELD("time", time, FIELD_DECIMAL, true),
	FIELD("cpu", cpu, FIELD_DECIMAL, true),
	FIELD("tid", tid, FIELD_DECIMAL, false),
	FIELD("comm", comm, FIELD_TEXT, false),
	FIELD("interrupt", interrupt, FIELD_DECIMAL, false),
	FIELD("name", name, FIELD_TEXT, true),
	FIELD("text", text, FIELD_TEXT, false),
	{},
};

const struct record_format ftrace_event_format = { "event", fields };

/* Truncates and sanitises @text in place. It is NULL, or points into our copy of the file. */
static const char *sanitise(const char *text, size_t limit)
{
	char *own = (char *)text;

	if (!own)
		return "";
	if (strnlen(own, limit + 1) > limit)
		memcpy(own + limit - strlen(CUT_MARK), CUT_MARK, sizeof(CUT_MARK));
	return make_printable(own);
}

static bool skip_kind(char **line)
{
	return !strcasecmp(strsep(line, " \t"), ftrace_event_format.name);
}

static void add_to_run(struct indexer *indexer, const struct ftrace_event *event, u64 offset,
		       u64 end)
{
	struct ftrace_events *events = indexer->events;
	struct ftrace_run *run = events->runs.count ? vec_last(&events->runs) : NULL;
	u64 source = events->by_thread ? event->tid : event->cpu;

	if (!run || run->source != source || run->last_time > event->time ||
	    run->count == indexer->max_run_events || end - run->offset > MAX_RUN_SIZE) {
		run = vec_push(&events->runs);
		*run = (struct ftrace_run){ source, event->time, .offset = offset };
	}
	run->last_time = event->time;
	run->size = end - run->offset;
	run->count++;
}

static int index_line(void *context, const struct lines *lines, char *line, u64 offset)
{
	struct indexer *indexer = context;
	u64 end = offset + strlen(line);
	struct ftrace_event event = {};
	__autofree char *fault = NULL;

	indexer->events->ends_in_line = indexer->needs_line_end && lines->unterminated;
	if (indexer->events->ends_in_line)
		return 0;
	indexer->events->nr_records++;
	if (!skip_kind(&line)) {
		indexer->nr_unknown++;
		return 0;
	}
	fault = record_parse(line, &ftrace_event_format, &event);
	if (!fault && event.cpu >= CPU_SETSIZE)
		fault = xasprintf("there is no such CPU: the limit is %d", CPU_SETSIZE - 1);
	if (fault)
		return fail("%s:%zu: %s; mend or delete that line", lines->name, lines->number,
			    fault);
	add_to_run(indexer, &event, offset, end);
	return 0;
}

/* Events of the same time stay in the file's order. */
static int order_runs(const void *left, const void *right)
{
	const struct ftrace_run *a = left, *b = right;

	return compare(a->source, b->source)		     ?:
		       compare(a->first_time, b->first_time) ?:
							       compare(a->offset, b->offset);
}

static int index_file(struct indexer *indexer, const char *name)
{
	struct ftrace_events *events = indexer->events;

	events->runs.count = events->count = events->nr_records = indexer->nr_unknown = 0;
	lseek(events->fd, 0, SEEK_SET);
	if (lines_scan(name, events->fd, index_line, indexer))
		return -1;
	vec_sort(&events->runs, order_runs);
	vec_for_each(run, &events->runs) {
		run->index = events->count;
		events->count += run->count;
	}
	return 0;
}

static bool runs_overlap(const struct ftrace_events *events)
{
	for (size_t i = 1; i < events->runs.count; i++) {
		struct ftrace_run end = events->runs.items[i - 1];

		end.first_time = end.last_time;
		if (order_runs(&end, &events->runs.items[i]) > 0)
			return true;
	}
	return false;
}

int ftrace_events_open(struct ftrace_events *events, const char *name, int directory,
		       const char *path, bool needs_line_end)
{
	struct indexer indexer = { events, needs_line_end, MAX_RUN_EVENTS, 0 };

	if (faccessat(directory, path, F_OK, AT_SYMLINK_NOFOLLOW) && errno == ENOENT)
		return 0;
	events->fd = lines_open_file(name, directory, path, O_NOFOLLOW);
	events->is_open = events->fd >= 0;
	if (!events->is_open || index_file(&indexer, name))
		return -1;
	/* In a file that is out of order, each event is sorted by itself. */
	indexer.max_run_events = 1;
	if (runs_overlap(events) && index_file(&indexer, name))
		return -1;
	if (indexer.nr_unknown)
		notice("%s: skipped %zu record%s of unknown kinds; a newer spt may know them", name,
		       indexer.nr_unknown, plural(indexer.nr_unknown));
	return 0;
}

void ftrace_events_free(struct ftrace_events *events)
{
	if (events->is_open)
		close(events->fd);
	vec_free(&events->runs);
	*events = (struct ftrace_events){};
}

static bool parse_next(struct lines *lines, struct ftrace_event *event)
{
	__autofree char *fault = NULL;
	char *line;

	do {
		line = lines_next(lines);
		if (!line)
			return false;
	} while (!skip_kind(&line));
	fault = record_parse(line, &ftrace_event_format, event);
	event->comm = sanitise(event->comm, MAX_COMM);
	event->name = sanitise(event->name, MAX_FTRACE_NAME);
	event->text = sanitise(event->text, MAX_FTRACE_TEXT);
	return !fault;
}

static struct loaded_run *load_run(const struct ftrace_events *events, const struct ftrace_run *run)
{
	struct loaded_run *loaded =
		xcalloc(1, sizeof(*loaded) + run->count * sizeof(*loaded->events) + run->size + 1);
	struct lines lines = { .rest = (char *)(loaded->events + run->count) };
	u64 time = run->first_time;

	loaded->run = run;
	(void)!pread(events->fd, lines.rest, run->size, (off_t)run->offset);
	for (struct ftrace_event *event = loaded->events; event < loaded->events + run->count;
	     event++) {
		if (!parse_next(&lines, event) || event->time < time ||
		    event->time > run->last_time)
			*event = (struct ftrace_event){
				.time = time,
				.comm = "",
				.name = FTRACE_LOST,
				.text = "1 event, whose file has changed while it was being read",
			};
		time = event->time;
	}
	return loaded;
}

const struct ftrace_event *ftrace_event_at(struct ftrace_reader *reader, u64 index)
{
	const struct ftrace_events *events = reader->events;
	const struct ftrace_run *run = reader->latest ? reader->latest->run : NULL;

	if (!run || index - run->index >= run->count) {
		void **slot;

		run = events->runs.items - 1 +
		      vec_partition_point(&events->runs, item, item->index <= index);
		if (reader->loaded.count == MAX_LOADED_RUNS)
			ftrace_reader_free(reader);
		slot = table_slot(&reader->loaded, &run->offset, sizeof(run->offset));
		reader->latest = *slot = *slot ?: load_run(events, run);
	}
	return &reader->latest->events[index - run->index];
}

u64 ftrace_count_before(struct ftrace_reader *reader, u64 source, u64 time)
{
	const struct ftrace_events *events = reader->events;
	size_t at = vec_partition_point(
		&events->runs, item,
		(compare(item->source, source) ?: compare(item->last_time, time)) < 0);
	const struct ftrace_run *run;
	u64 index;

	if (at == events->runs.count)
		return events->count;
	run = &events->runs.items[at];
	index = run->index;
	if (run->source == source && run->first_time < time)
		while (index < run->index + run->count &&
		       ftrace_event_at(reader, index)->time < time)
			index++;
	return index;
}

void ftrace_reader_free(struct ftrace_reader *reader)
{
	table_free(&reader->loaded, free);
	*reader = (struct ftrace_reader){ .events = reader->events };
}

const struct ftrace_event *ftrace_event_keep(struct table *kept, const struct ftrace_event *event)
{
	char key[MAX_FTRACE_NAME + MAX_FTRACE_TEXT + 3];
	char *text = stpcpy(key, event->name) + 1, *end = stpcpy(text, event->text) + 1;
	struct ftrace_event *copy;

	*end++ = event->approximate;
	copy = table_record(kept, key, end - key, sizeof(*copy) + (end - key));
	if (!copy->name) {
		copy->name = memcpy(copy + 1, key, end - key);
		copy->text = copy->name + (text - key);
		copy->comm = "";
		copy->approximate = event->approximate;
	}
	return copy;
}

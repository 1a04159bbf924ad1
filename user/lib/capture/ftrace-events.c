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

static int add_event(struct ftrace_events *events, const struct lines *lines, char *line)
{
	struct ftrace_event event = {};
	__autofree char *fault = record_parse(line, &ftrace_event_format, &event);

	if (!fault && event.cpu >= CPU_SETSIZE)
		fault = xasprintf("there is no such CPU: the limit is %d", CPU_SETSIZE - 1);
	if (fault)
		return fail("%s:%zu: %s; mend or delete that line", lines->name, lines->number,
			    fault);
	event.comm = sanitise(event.comm, MAX_COMM);
	event.name = sanitise(event.name, MAX_FTRACE_NAME);
	event.text = sanitise(event.text, MAX_FTRACE_TEXT);
	*vec_push(&events->list) = event;
	return 0;
}

/* The names point into the file's text, so comparing them keeps ties in file order. */
static int order_events(const void *left, const void *right)
{
	const struct ftrace_event *a = left, *b = right;

	return compare(a->time, b->time) ?: compare(a->name, b->name);
}

int ftrace_events_read(struct ftrace_events *events, const char *name, int directory,
		       const char *path, bool needs_line_end)
{
	size_t unknown = 0;
	struct lines lines;
	char *line;

	if (faccessat(directory, path, F_OK, AT_SYMLINK_NOFOLLOW) && errno == ENOENT)
		return 0;
	if (lines_open(&lines, name, directory, path, O_NOFOLLOW))
		return -1;
	events->text = lines.text;
	while ((line = lines_next(&lines))) {
		events->ends_in_line = needs_line_end && lines.unterminated;
		if (events->ends_in_line)
			break;
		events->nr_records++;
		if (strcasecmp(strsep(&line, " \t"), ftrace_event_format.name) != 0)
			unknown++;
		else if (add_event(events, &lines, line))
			return -1;
	}
	if (unknown)
		notice("%s: skipped %zu record%s of unknown kinds; a newer spt may know them", name,
		       unknown, plural(unknown));
	vec_sort(&events->list, order_events);
	return 0;
}

void ftrace_events_free(struct ftrace_events *events)
{
	vec_free(&events->list);
	free(events->text);
	events->text = NULL;
}

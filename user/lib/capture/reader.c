// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads a capture directory. It may come from anyone, so no name in it may lead outside. */
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "lib/base/lines.h"
#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/capture/checksums.h"
#include "lib/capture/completeness.h"
#include "lib/capture/directory.h"

struct reader {
	struct capture *capture;
	const char *path;
	int directory;
	struct lines lines;
	struct table streams; /* file name to 1 + index */
	struct capture_inventory inventory;
	bool ends_in_line; /* the file that was read last */
	size_t unknown_records;
};

union manifest_record {
	const char *file; /* the first member of all but the warning */
	struct stream_info stream;
	struct stream_break gap;
	struct clock_pair pair;
	struct address_filter filter;
	struct stream_hart hart;
	struct stream_size size;
	struct capture_warning warning;
};

#define bad_line(reader, format, ...)                                                           \
	fail("%s:%zu: " format "; " RECORD_AGAIN, (reader)->lines.name, (reader)->lines.number, \
	     ##__VA_ARGS__)

static bool is_plain_name(const char *name)
{
	return *name && *name != '.' && !strchr(name, '/');
}

static char *full_name(struct reader *reader, const char *file)
{
	return capture_own(reader->capture, xasprintf("%s/%s", reader->path, file));
}

static int open_lines(struct reader *reader, const char *file)
{
	if (lines_open(&reader->lines, full_name(reader, file), reader->directory, file,
		       O_NOFOLLOW))
		return -1;
	capture_own(reader->capture, reader->lines.text);
	return 0;
}

/* spt ends every line, so a missing newline means truncation. Other writers may omit the last. */
static bool needs_line_end(const struct reader *reader)
{
	return reader->inventory.is_partial || reader->capture->header.source;
}

/* Returns the next record's name, or NULL at the end of the file or at a truncated line. */
static const char *next_record(struct reader *reader, char **fields)
{
	*fields = lines_next(&reader->lines);
	reader->ends_in_line = *fields && reader->lines.unterminated && needs_line_end(reader);
	return reader->ends_in_line ? NULL : strsep(fields, " \t");
}

static int parse(struct reader *reader, char *fields, const struct record_format *format,
		 void *record)
{
	__autofree char *fault = record_parse(fields, format, record);

	return fault ? bad_line(reader, "%s", fault) : 0;
}

static int read_header(struct reader *reader)
{
	struct capture_header *header = &reader->capture->header;
	char *fields;
	const char *name = next_record(reader, &fields);

	if (!name)
		return fail("%s is empty; " RECORD_AGAIN, reader->lines.name);
	if (strcasecmp(name, CAPTURE_MAGIC) != 0)
		return fail("%s is not a capture: its manifest does not start with '" CAPTURE_MAGIC
			    "'; make one with 'spt record'",
			    reader->path);
	if (parse(reader, fields, &header_format, header))
		return -1;
	if (header->version > CAPTURE_VERSION)
		return fail("%s has format version %llu, and this spt reads up to %d; upgrade spt",
			    reader->path, header->version, CAPTURE_VERSION);
	return 0;
}

static int add_stream(struct reader *reader, const struct stream_info *info)
{
	void **known = table_slot(&reader->streams, info->file, strlen(info->file));
	struct stream *stream;

	if (!is_plain_name(info->file))
		return bad_line(reader, "'%s' is not a file of the capture", info->file);
	if (*known)
		return bad_line(reader, "%s is listed twice", info->file);
	stream = capture_new_stream(reader->capture, full_name(reader, info->file));
	stream->info = *info;
	*known = (void *)reader->capture->streams.count;
	if (!map_file(reader->directory, info->file, O_NOFOLLOW, &stream->bytes))
		return 0;
	notice("error: cannot read %s: %m; %s", stream->name, map_remedy(RECORD_AGAIN));
	reader->capture->damaged = true;
	/* Without memory, the later streams would fail too. */
	return errno == ENOMEM ? -1 : 0;
}

static void check_size(struct reader *reader, struct stream *stream,
		       const struct stream_size *record)
{
	u64 size = record->bytes;

	reader->inventory.nr_sizes++;
	if (record->checksums && stream_set_checksums(stream, record))
		notice("warning: %s:%zu: the number of checksums does not fit the size, so %s is not checked for damage",
		       reader->lines.name, reader->lines.number, stream->name);
	if (stream->bytes.size >= size)
		return;
	notice("error: %s is truncated: it has %zu of its %llu bytes; " RECORD_AGAIN, stream->name,
	       stream->bytes.size, size);
	stream->missing = size - stream->bytes.size;
	reader->capture->damaged = true;
}

static int add_to_stream(struct reader *reader, const struct record_format *format,
			 const union manifest_record *record)
{
	size_t number = (size_t)table_get(&reader->streams, record->file, strlen(record->file));
	struct stream *stream;

	if (!number)
		return bad_line(reader, "no stream record for %s comes before it", record->file);
	stream = &reader->capture->streams.items[number - 1];
	if (format == &break_format)
		*vec_push(&stream->breaks) = record->gap;
	else if (format == &clock_format)
		*vec_push(&stream->clock) = record->pair;
	else if (format == &filter_format)
		*vec_push(&stream->filters) = record->filter;
	else if (format == &hart_format)
		*vec_push(&stream->harts) = record->hart;
	else
		check_size(reader, stream, &record->size);
	return 0;
}

static int read_manifest_record(struct reader *reader, const char *name, char *fields)
{
	static const struct record_format *const formats[] = {
		&stream_format, &break_format,	 &clock_format, &filter_format,
		&size_format,	&warning_format, &hart_format,
	};
	union manifest_record record;

	if (!strcasecmp(name, crash_format.name))
		return parse(reader, fields, &crash_format, &reader->capture->crash);
	if (!strcasecmp(name, totals_format.name))
		return parse(reader, fields, &totals_format, &reader->inventory.written);
	memset(&record, 0, sizeof(record));
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (strcasecmp(name, formats[i]->name) != 0)
			continue;
		if (parse(reader, fields, formats[i], &record))
			return -1;
		if (formats[i] == &stream_format)
			return add_stream(reader, &record.stream);
		if (formats[i] != &warning_format)
			return add_to_stream(reader, formats[i], &record);
		*vec_push(&reader->capture->warnings) = record.warning.text;
		return 0;
	}
	reader->unknown_records++;
	return 0;
}

static int read_sideband_record(struct reader *reader, const char *name, char *fields)
{
	reader->inventory.found.sideband++;
	for (enum sideband_kind kind = 0; kind < NR_SIDEBAND_KINDS; kind++) {
		struct sideband_event event = { .kind = kind };

		if (strcasecmp(name, sideband_formats[kind].name) != 0)
			continue;
		if (parse(reader, fields, &sideband_formats[kind], &event))
			return -1;
		if (event.code && !is_plain_name(event.code))
			return bad_line(reader, "'%s' is not a file of the capture", event.code);
		if (event.debug_symbols && !is_plain_name(event.debug_symbols))
			return bad_line(reader, "'%s' is not a file of the capture",
					event.debug_symbols);
		*vec_push(&reader->capture->events) = event;
		return 0;
	}
	reader->unknown_records++;
	return 0;
}

static int read_records(struct reader *reader,
			int (*read_record)(struct reader *, const char *, char *))
{
	const char *name;
	char *fields;

	reader->unknown_records = 0;
	while ((name = next_record(reader, &fields)))
		if (read_record(reader, name, fields))
			return -1;
	if (reader->unknown_records)
		notice("%s: skipped %zu record%s of unknown kinds; a newer spt may know them",
		       reader->lines.name, reader->unknown_records,
		       plural(reader->unknown_records));
	return 0;
}

/* A CPU that has ftrace events but no trace gets an empty stream. */
static int read_ftrace_events(struct reader *reader)
{
	struct capture *capture = reader->capture;
	cpu_set_t cpus = {};

	if (!capture->streams.count)
		return 0;
	/* The system calls of a translated program go with the streams of its threads. */
	capture->ftrace.by_thread = capture->header.translated;
	if (ftrace_events_open(&capture->ftrace, full_name(reader, CAPTURE_EVENTS),
			       reader->directory, CAPTURE_EVENTS, needs_line_end(reader)))
		return -1;
	reader->inventory.found.events = capture->ftrace.nr_records;
	reader->inventory.events_end_in_line = capture->ftrace.ends_in_line;
	if (capture->ftrace.by_thread)
		return 0;
	vec_for_each(stream, &capture->streams)
		CPU_SET(stream->info.cpu, &cpus);
	vec_for_each(run, &capture->ftrace.runs) {
		struct stream_info info = { .file = CAPTURE_EVENTS,
					    .protocol = capture->streams.items->info.protocol,
					    .cpu = (s64)run->source,
					    UNKNOWN_SETTINGS };

		if (!CPU_ISSET(run->source, &cpus))
			capture_new_stream(capture, full_name(reader, CAPTURE_EVENTS))->info = info;
		CPU_SET(run->source, &cpus);
	}
	return 0;
}

static int read_capture(struct reader *reader)
{
	struct capture_inventory *inventory = &reader->inventory;
	struct capture *capture = reader->capture;

	if (faccessat(reader->directory, CAPTURE_MANIFEST, F_OK, 0))
		return fail("%s is not a capture: it has no manifest; make one with 'spt record'",
			    reader->path);
	inventory->path = reader->path;
	inventory->is_partial = directory_is_partial(reader->path);
	if (open_lines(reader, CAPTURE_MANIFEST) || read_header(reader) ||
	    read_records(reader, read_manifest_record))
		return -1;
	inventory->nr_streams = capture->streams.count;
	inventory->manifest_ends_in_line = reader->ends_in_line;
	if (open_lines(reader, CAPTURE_SIDEBAND) || read_records(reader, read_sideband_record))
		return -1;
	inventory->sideband_ends_in_line = reader->ends_in_line;
	capture->code_flags = O_NOFOLLOW;
	capture->code_directory = openat(reader->directory, CAPTURE_CODE,
					 O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (read_ftrace_events(reader))
		return -1;
	capture_check_completeness(capture, inventory);
	return 0;
}

int capture_read_directory(struct capture *capture, const char *path)
{
	__autoclose int directory = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	__autofree char *plain_path = xstrdup(path);
	struct reader reader = { .capture = capture, .path = plain_path, .directory = directory };
	int error;

	if (directory < 0)
		return fail("cannot open %s: %m; a capture is private to whoever recorded it",
			    path);
	while (plain_path[1] && has_suffix(plain_path, "/"))
		plain_path[strlen(plain_path) - 1] = '\0';
	error = read_capture(&reader);
	table_free(&reader.streams, NULL);
	return error;
}

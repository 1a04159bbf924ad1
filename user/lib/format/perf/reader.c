// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <sys/stat.h>

#include "lib/base/message.h"
#include "lib/format/perf/aux.h"
#include "lib/format/perf/reader.h"
#include "lib/format/perf/samples.h"
#include "lib/format/perf/sideband.h"
#include "lib/image/unverified.h"

#define FILE_IN_FOLDER "data"
#define STDIN_NAME     "stdin"
/* Later than any record. */
#define END_OF_TIME BIT(62)
/* Limits decompression, since all records other than samples are kept in memory. */
#define MAX_INFLATION 256

struct reader {
	struct capture *capture;
	struct perf_samples *samples;
	struct perf_file *file;
	struct aux_data aux;
	struct perf_sideband sideband;
	struct table texts;
	bool samples_kernel;
};

/* The file itself, or the one in its folder. */
static int open_input(const char *path, int flags)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | flags);
	struct stat status;

	if (fd >= 0 && !fstat(fd, &status) && S_ISDIR(status.st_mode)) {
		__autoclose int folder = fd;

		return openat(folder, FILE_IN_FOLDER, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	}
	return fd;
}

bool perf_is_input(const char *path)
{
	__autoclose int fd = -1;
	struct stat status;

	if (!strcmp(path, PERF_STDIN_PATH))
		return true;
	if (stat(path, &status))
		return false;
	if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode))
		return S_ISFIFO(status.st_mode);
	fd = open_input(path, O_NONBLOCK);
	/*
	 * perf's files are private. Accept an unreadable one, so that the real
	 * error is reported.
	 */
	return fd < 0 ? S_ISREG(status.st_mode) : perf_file_has_magic(fd);
}

/* Stores each string once, since most paths and names occur many times. */
static const char *keep_text(struct reader *reader, const char *text)
{
	void **kept = text ? table_slot(&reader->texts, text, strlen(text) + 1) : NULL;

	if (kept && !*kept)
		*kept = capture_own(reader->capture, xstrdup(text));
	return kept ? *kept : NULL;
}

static void keep_bytes(struct reader *reader, struct bytes *bytes)
{
	if (bytes->size)
		bytes->data = capture_own(reader->capture,
					  xmemdup(bytes->data, bytes->size, bytes->size));
}

static void keep_event(void *context, const struct task_event *from)
{
	struct reader *reader = context;
	struct sideband_event event = from->sideband;

	/* Without a trace, what was lost is samples, and those are counted. */
	if (event.kind == SIDEBAND_LOST && !reader->aux.kind)
		return;
	event.comm = keep_text(reader, event.comm);
	event.path = keep_text(reader, event.path);
	event.name = keep_text(reader, event.name);
	event.build_id = keep_text(reader, event.build_id);
	keep_bytes(reader, &event.old_bytes);
	keep_bytes(reader, &event.new_bytes);
	*vec_push(&reader->capture->events) = event;
}

static bool is_of_kernel(const struct perf_sample *sample)
{
	/* The kernel has the upper half of the addresses. */
	for (u64 i = 0; i < sample->nr_branches; i++)
		if ((s64)(sample->branches[i].from | sample->branches[i].to) < 0)
			return true;
	return sample->cpumode == PERF_RECORD_MISC_KERNEL;
}

static void take_record(struct reader *reader, const struct perf_walk *walk)
{
	perf_samples_count(reader->samples, walk);
	if (walk->record->type == PERF_RECORD_SAMPLE) {
		reader->samples_kernel = reader->samples_kernel || is_of_kernel(&walk->sample);
		return;
	}
	aux_collect(&reader->aux, walk);
	reader->sideband.ignores_switches = !reader->aux.kind;
	if (walk->record->type < PERF_RECORD_FIRST_OF_TOOLS)
		perf_sideband_take(&reader->sideband, walk->record, &walk->sample);
}

/* Ends @walk. */
static void read_records(struct reader *reader, struct perf_walk *walk)
{
	const char *name = reader->file->name;
	u64 kept = 0;

	while (perf_walk_next(walk)) {
		take_record(reader, walk);
		kept += walk->record->type == PERF_RECORD_SAMPLE ? 0 : walk->record->size;
		if (kept / MAX_INFLATION > reader->file->bytes.size)
			walk->fault =
				"its records other than samples unpack to over 256 times its size";
	}
	if (walk->nr_skipped)
		notice("error: %s: skipped %llu record%s too short or of no listed event, the first at offset %llu; " PERF_RECORD_AGAIN,
		       name, walk->nr_skipped, walk->nr_skipped == 1 ? " that is" : "s that are",
		       walk->first_skipped);
	if (walk->fault && !reader->file->truncated)
		notice("error: %s cannot be read past offset %llu: %s; " PERF_RECORD_AGAIN, name,
		       walk->offset, walk->fault);
	reader->capture->damaged |= walk->nr_skipped || walk->fault || reader->file->truncated;
	perf_walk_end(walk);
}

/* Converts the sideband's times to the trace's clock, as in spt's own captures. */
static void relate_clocks(struct reader *reader)
{
	const struct perf_clock *clock = &reader->aux.clock;
	struct capture *capture = reader->capture;
	struct clock_pair pair = {};

	reader->samples->clock = *clock;
	capture->header.clock_hz = perf_clock_hz(clock);
	vec_for_each(event, &capture->events) {
		event->time = perf_clock_ticks(clock, event->time);
		pair.trace = pair.sideband = max(pair.sideband, event->time);
	}
	if (!clock->multiplier && capture->streams.count) {
		/* The clocks cannot be related, so decode with the last threads and mappings. */
		pair = (struct clock_pair){ .sideband = END_OF_TIME };
		capture->header.clock_hz = 0;
	}
	if (needs_clock_pair(pair.sideband))
		vec_for_each(stream, &capture->streams)
			*vec_push(&stream->clock) = pair;
}

static bool has_kernel_trace(const struct reader *reader)
{
	const struct perf_event *event = reader->aux.event;

	return reader->capture->streams.count && event && !event->attr.exclude_kernel;
}

static int read_file(struct reader *reader, const char *path, const struct perf_lookup *lookup)
{
	struct capture *capture = reader->capture;
	struct perf_file *file = reader->file;

	read_records(reader, perf_walk_feature(file, PERF_FEATURE_INIT_MAP));
	read_records(reader, perf_walk_begin(file));
	perf_sideband_finish(&reader->sideband);
	if (perf_file_check_events(file))
		return -1;
	if (file->features[PERF_FEATURE_DIR_FORMAT].left)
		return fail(
			"%s is from 'perf record --threads', whose parts spt does not read; record without it",
			file->name);
	perf_file_name_events(file);
	capture->header.source = "perf.data";
	capture->header.arch = perf_file_text(file, PERF_FEATURE_ARCH);
	release_range(&file->bytes, 0, file->bytes.size);
	if (aux_add_streams(&reader->aux, capture))
		return -1;
	relate_clocks(reader);
	perf_samples_conclude(reader->samples);
	perf_identify_code(capture, file);
	perf_supply_programs(capture, file, lookup->symfs);
	warn_of_rebuilt_code(capture, file->name);
	if (capture->streams.count && !reader->aux.clock.multiplier && reader->aux.time_remedy)
		warn_of_replaced_code(capture, false, reader->aux.time_remedy);
	if (!lookup->has_kernel && (reader->samples_kernel || has_kernel_trace(reader)))
		return perf_supply_kernel(capture, file, path, has_kernel_trace(reader));
	return 0;
}

int perf_read(struct capture *capture, const char *path, const struct perf_lookup *lookup)
{
	bool is_stdin = !strcmp(path, PERF_STDIN_PATH);
	__autoclose int fd = is_stdin ? dup(STDIN_FILENO) : open_input(path, 0);
	struct reader reader = { .capture = capture };
	int error;

	if (fd < 0)
		return fail("cannot open %s: %m; perf.data is private to whoever recorded it",
			    path);
	if (isatty(fd))
		return fail(
			"standard input is a terminal; pipe in 'perf record -o -', or name a file");
	reader.samples = perf_samples_new();
	capture->samples = &reader.samples->samples;
	reader.aux.file = reader.file = &reader.samples->file;
	reader.sideband = (struct perf_sideband){ .handle = keep_event, .context = &reader };
	error = perf_file_open(reader.file, fd, is_stdin ? STDIN_NAME : path) ?:
			read_file(&reader, path, lookup);
	aux_free(&reader.aux);
	table_free(&reader.texts, NULL);
	return error;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/base/text.h"
#include "lib/format/perf/writer.h"

/* Readers refuse a longer attr than they know, and nothing that we set lies beyond this one. */
#define ATTR_SIZE      PERF_ATTR_SIZE_VER5
#define BUFFER_SIZE    (128 * KIB)
#define TEXT_ALIGNMENT 64
#define NR_FEATURES    64

struct blob {
	VEC(u8) all;
};

struct perf_writer {
	int fd;
	const char *name;
	bool failed;
	struct perf_file_header header;
	const struct perf_event *events;
	size_t nr_events;
	struct blob pending;
	u64 feature_bits;
	struct blob features[NR_FEATURES];
	struct table identified; /* the paths that have a build ID */
};

/* Zeroes if @from is NULL. */
static void append(struct blob *to, const void *from, size_t size)
{
	if (!size)
		return;
	vec_reserve(&to->all, to->all.count + size);
	if (from)
		memcpy(to->all.items + to->all.count, from, size);
	else
		memset(to->all.items + to->all.count, 0, size);
	to->all.count += size;
}

static void append_u32(struct blob *to, u32 value)
{
	append(to, &value, sizeof(value));
}

static size_t padded_size(const char *text)
{
	return (strlen(text) / TEXT_ALIGNMENT + 1) * TEXT_ALIGNMENT;
}

static void append_padded(struct blob *to, const char *text)
{
	append(to, text, strlen(text));
	append(to, NULL, padded_size(text) - strlen(text));
}

static void append_text(struct blob *to, const char *text)
{
	append_u32(to, padded_size(text));
	append_padded(to, text);
}

static void append_attr(struct blob *to, const struct perf_event *event)
{
	struct perf_event_attr attr = event->attr;

	attr.size = ATTR_SIZE;
	append(to, &attr, ATTR_SIZE);
}

static void append_ids(struct blob *to, const struct perf_event *event)
{
	append(to, event->ids.items, event->ids.count * sizeof(u64));
}

static void note_failure(struct perf_writer *writer)
{
	if (!writer->failed && writer->header.data.size > sizeof(struct perf_event_header))
		notice("error: cannot write %s: %m; its first %s stay readable", writer->name,
		       size_text(writer->header.data.size).text);
	else if (!writer->failed)
		notice("error: cannot write %s: %m", writer->name);
	writer->failed = true;
}

static u64 data_end(const struct perf_writer *writer)
{
	return writer->header.data.offset + writer->header.data.size;
}

/* Rewrites the header, which makes the new data visible to readers. This needs no disk space. */
static void commit(struct perf_writer *writer)
{
	if (pwrite(writer->fd, &writer->header, sizeof(writer->header), 0) < 0)
		note_failure(writer);
}

/* The size of the records that end within the first @limit bytes. */
static size_t whole_records(const u8 *records, size_t limit)
{
	struct perf_event_header header;
	size_t size = 0;

	while (limit - size >= sizeof(header)) {
		memcpy(&header, records + size, sizeof(header));
		if (!header.size || header.size > limit - size)
			break;
		size += header.size;
	}
	return size;
}

static void write_data(struct perf_writer *writer, const u8 *records, size_t size)
{
	if (writer->failed || !size)
		return;
	if (write_all(writer->fd, records, size)) {
		off_t reached = lseek(writer->fd, 0, SEEK_CUR) - data_end(writer);

		writer->header.data.size += whole_records(records, max(reached, 0));
		note_failure(writer);
	} else {
		writer->header.data.size += size;
	}
	commit(writer);
}

int perf_writer_flush(struct perf_writer *writer)
{
	write_data(writer, writer->pending.all.items, writer->pending.all.count);
	writer->pending.all.count = 0;
	return writer->failed ? -1 : 0;
}

void perf_write_records(struct perf_writer *writer, const void *records, size_t size)
{
	if (writer->pending.all.count + size > BUFFER_SIZE)
		perf_writer_flush(writer);
	if (size > BUFFER_SIZE)
		write_data(writer, records, size);
	else
		append(&writer->pending, records, size);
}

static void free_writer(struct perf_writer *writer)
{
	for (size_t i = 0; i < NR_FEATURES; i++)
		vec_free(&writer->features[i].all);
	vec_free(&writer->pending.all);
	table_free(&writer->identified, NULL);
	free(writer);
}

/* The header, the attrs, their IDs, and one record, as readers refuse a file without data. */
static void lay_out(struct perf_writer *writer, struct blob *start)
{
	struct perf_event_header first = { .type = PERF_RECORD_FINISHED_ROUND,
					   .size = sizeof(first) };
	struct perf_file_header *header = &writer->header;
	struct perf_section ids;

	memcpy(header->magic, PERF_MAGIC, sizeof(header->magic));
	header->size = sizeof(*header);
	header->attr_size = ATTR_SIZE + sizeof(ids);
	header->attrs.offset = sizeof(*header);
	header->attrs.size = writer->nr_events * header->attr_size;
	append(start, NULL, sizeof(*header));
	ids.offset = header->attrs.offset + header->attrs.size;
	for (size_t i = 0; i < writer->nr_events; i++) {
		ids.size = writer->events[i].ids.count * sizeof(u64);
		append_attr(start, &writer->events[i]);
		append(start, &ids, sizeof(ids));
		ids.offset += ids.size;
	}
	for (size_t i = 0; i < writer->nr_events; i++)
		append_ids(start, &writer->events[i]);
	header->data = (struct perf_section){ start->all.count, sizeof(first) };
	append(start, &first, sizeof(first));
	memcpy(start->all.items, header, sizeof(*header));
}

struct perf_writer *perf_writer_start(int fd, const char *name, const struct perf_event *events,
				      size_t count)
{
	off_t size = lseek(fd, 0, SEEK_END);
	struct perf_writer *writer;
	struct stat status;

	if (size < 0) {
		notice("error: cannot write perf.data to %s, which is not seekable; name a file",
		       name);
		return NULL;
	}
	/* The header at the start is written again at the end. */
	if (size ||
	    (fcntl(fd, F_GETFL) & O_APPEND && !fstat(fd, &status) && S_ISREG(status.st_mode))) {
		notice("error: cannot append perf.data to %s; name a file", name);
		return NULL;
	}
	writer = xcalloc(1, sizeof(*writer));
	writer->fd = fd;
	writer->name = name;
	writer->events = events;
	writer->nr_events = count;
	lay_out(writer, &writer->pending);
	if (write_all(fd, writer->pending.all.items, writer->pending.all.count)) {
		note_failure(writer);
		free_writer(writer);
		return NULL;
	}
	writer->pending.all.count = 0;
	return writer;
}

const struct perf_event *perf_writer_events(const struct perf_writer *writer)
{
	return writer->events;
}

static struct blob *feature_bytes(struct perf_writer *writer, enum perf_feature feature)
{
	writer->feature_bits |= BIT(feature);
	return &writer->features[feature];
}

void perf_add_feature(struct perf_writer *writer, enum perf_feature feature, const void *bytes,
		      size_t size)
{
	append(feature_bytes(writer, feature), bytes, size);
}

void perf_add_text(struct perf_writer *writer, enum perf_feature feature, const char *text)
{
	append_text(feature_bytes(writer, feature), text);
}

void perf_add_host(struct perf_writer *writer)
{
	u32 cpus[] = { get_nprocs_conf(), get_nprocs() };
	struct utsname host;

	uname(&host);
	perf_add_text(writer, PERF_FEATURE_HOSTNAME, host.nodename);
	perf_add_text(writer, PERF_FEATURE_OSRELEASE, host.release);
	perf_add_text(writer, PERF_FEATURE_ARCH, host.machine);
	perf_add_feature(writer, PERF_FEATURE_NRCPUS, cpus, sizeof(cpus));
}

void perf_add_command_line(struct perf_writer *writer, char *const *argv)
{
	struct blob *feature = feature_bytes(writer, PERF_FEATURE_CMDLINE);
	u32 count = 0;

	while (argv[count])
		count++;
	append_u32(feature, count);
	for (u32 i = 0; i < count; i++)
		append_text(feature, argv[i]);
}

bool perf_has_build_id(const struct perf_writer *writer, const char *path)
{
	return table_get(&writer->identified, path, strlen(path));
}

void perf_add_build_id(struct perf_writer *writer, const char *path, const char *hex, u16 cpumode)
{
	struct perf_build_id_record record = {
		.header.misc = cpumode | PERF_BUILD_ID_HAS_SIZE,
		.header.size = sizeof(record) + padded_size(path),
		.pid = PERF_NO_TASK,
	};

	if (!hex || strlen(path) >= PATH_MAX || !table_add(&writer->identified, path, strlen(path)))
		return;
	/* perf keeps no more of the ID than fits. */
	record.size = min(strlen(hex) / 2, sizeof(record.id));
	for (size_t i = 0; i < record.size; i++)
		record.id[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	perf_add_feature(writer, PERF_FEATURE_BUILD_ID, &record, sizeof(record));
	append_padded(&writer->features[PERF_FEATURE_BUILD_ID], path);
}

static void describe_events(struct perf_writer *writer)
{
	struct blob *feature = feature_bytes(writer, PERF_FEATURE_EVENT_DESC);

	append_u32(feature, writer->nr_events);
	append_u32(feature, ATTR_SIZE);
	for (size_t i = 0; i < writer->nr_events; i++) {
		const struct perf_event *event = &writer->events[i];

		append_attr(feature, event);
		append_u32(feature, event->ids.count);
		append_text(feature, event->name);
		append_ids(feature, event);
		if (event->attr.sample_type & PERF_SAMPLE_BRANCH_STACK)
			feature_bytes(writer, PERF_FEATURE_BRANCH_STACK);
	}
}

static void write_features(struct perf_writer *writer)
{
	struct perf_section section = { .offset = data_end(writer) };
	struct blob *all = &writer->pending;

	section.offset += __builtin_popcountll(writer->feature_bits) * sizeof(section);
	for (size_t i = 0; i < NR_FEATURES; i++) {
		section.size = writer->features[i].all.count;
		if (writer->feature_bits & BIT(i))
			append(all, &section, sizeof(section));
		section.offset += section.size;
	}
	for (size_t i = 0; i < NR_FEATURES; i++)
		append(all, writer->features[i].all.items, writer->features[i].all.count);
	if (write_all(writer->fd, all->all.items, all->all.count)) {
		note_failure(writer);
		return;
	}
	writer->header.features[0] = writer->feature_bits;
	commit(writer);
}

int perf_writer_finish(struct perf_writer *writer)
{
	bool failed;

	describe_events(writer);
	if (!perf_writer_flush(writer))
		write_features(writer);
	failed = writer->failed;
	free_writer(writer);
	return failed ? -1 : 0;
}

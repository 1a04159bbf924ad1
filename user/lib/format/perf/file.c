// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>

#include "lib/base/build-id.h"
#include "lib/base/message.h"
#include "lib/base/file.h"
#include "lib/base/text.h"
#include "lib/format/perf/file.h"

#define SWAPPED_MAGIC	  "2ELIFREP"
#define OLD_MAGIC	  "PERFFILE"
#define MAGIC_SIZE	  8
#define PIPED_HEADER_SIZE offsetof(struct perf_file_header, attr_size)
#define MAX_EVENTS	  65536
#define MAX_NAME_LENGTH	  200
#define SPOOL_STEP	  (256 * KIB)
#define MD5_SIZE	  16
#define UPDATE_OF_NAME	  2

static bool is_magic(const void *bytes)
{
	return !memcmp(bytes, PERF_MAGIC, MAGIC_SIZE) ||
	       !memcmp(bytes, SWAPPED_MAGIC, MAGIC_SIZE) || !memcmp(bytes, OLD_MAGIC, MAGIC_SIZE);
}

bool perf_file_has_magic(int fd)
{
	char magic[MAGIC_SIZE];

	return pread(fd, magic, sizeof(magic), 0) == sizeof(magic) && is_magic(magic);
}

/* Sideband may come after the samples that need it, so a pipe is read to its end first. */
static int spool(struct perf_file *file, int pipe)
{
	__autoclose int copy = scratch_create(U64_MAX);
	__autofree u8 *buffer = xcalloc(SPOOL_STEP, 1);
	size_t total = 0;
	ssize_t size;

	if (copy < 0)
		return scratch_failed(file->name);
	while ((size = TEMP_FAILURE_RETRY(read(pipe, buffer, SPOOL_STEP))) > 0) {
		if (write_all(copy, buffer, size))
			return scratch_failed(file->name);
		total += size;
		/* Stop early if this is not perf.data, since the input may be endless. */
		if (total >= MAGIC_SIZE && !perf_file_has_magic(copy))
			break;
	}
	if (size < 0 || map_fd(copy, &file->bytes))
		return fail("cannot read %s: %m", file->name);
	return 0;
}

/* The cursor is marked as overrun if the section does not lie in the file. */
static struct cursor cursor_at(const struct perf_file *file, struct perf_section section)
{
	struct cursor whole = { .at = file->bytes.data, .left = file->bytes.size };
	const u8 *start;

	cursor_take(&whole, section.offset, 1);
	start = cursor_take(&whole, section.size, 1);
	return (struct cursor){ start, start ? section.size : 0, !start };
}

static struct perf_section take_section(struct cursor *cursor)
{
	u64 offset = cursor_u64(cursor);

	return (struct perf_section){ offset, cursor_u64(cursor) };
}

static const char *take_text(struct cursor *cursor)
{
	u32 size = cursor_u32(cursor);
	const char *text = cursor_take(cursor, size, 1);

	return text && memchr(text, 0, size) ? text : NULL;
}

/* An older attr lacks fields, which are 0; a newer one has fields that do not concern us. */
static void add_event(struct perf_file *file, const void *attr, size_t size, struct cursor ids)
{
	struct perf_event *event = vec_push(&file->events);

	*event = (struct perf_event){};
	memcpy(&event->attr, attr, min(size, sizeof(event->attr)));
	while (ids.left >= sizeof(u64)) {
		u64 id = cursor_u64(&ids);

		*table_slot(&file->events_by_id, &id, sizeof(id)) = (void *)file->events.count;
	}
}

struct perf_event *perf_file_event(const struct perf_file *file, u64 id)
{
	size_t number = (size_t)table_get(&file->events_by_id, &id, sizeof(id));

	return number ? &file->events.items[number - 1] : NULL;
}

static int read_events(struct perf_file *file, const struct perf_file_header *header)
{
	struct cursor attrs = cursor_at(file, header->attrs);
	size_t attr_size = header->attr_size - sizeof(struct perf_section), ids_size = 0;

	if (header->attr_size < PERF_ATTR_SIZE_VER0 + sizeof(struct perf_section) ||
	    attrs.left < header->attr_size)
		return fail(
			"%s: its list of events, at offset %llu, is damaged; " PERF_RECORD_AGAIN,
			file->name, header->attrs.offset);
	while (attrs.left >= header->attr_size && file->events.count <= MAX_EVENTS) {
		const void *attr = cursor_take(&attrs, 1, attr_size);
		struct cursor ids = cursor_at(file, take_section(&attrs));

		ids_size += ids.left;
		if (ids.overrun || ids_size > file->bytes.size)
			return fail("%s: the IDs of its event %zu are damaged; " PERF_RECORD_AGAIN,
				    file->name, file->events.count);
		add_event(file, attr, attr_size, ids);
	}
	return 0;
}

/* Old writers padded shorter IDs with zeroes, and such IDs have 8 or 16 bytes. */
static size_t build_id_size(const struct perf_build_id_record *record)
{
	size_t size = PERF_MAX_BUILD_ID_SIZE;

	if (record->header.misc & PERF_BUILD_ID_HAS_SIZE)
		return min((size_t)record->size, size);
	if (!get_le(record->id + MD5_SIZE, size - MD5_SIZE))
		size = get_unaligned_le64(record->id + sizeof(u64)) ? MD5_SIZE : sizeof(u64);
	return size;
}

static void take_build_id(struct perf_file *file, struct cursor *cursor)
{
	const void *start = cursor_take(cursor, 1, sizeof(struct perf_build_id_record));
	struct perf_build_id_record record = {};
	size_t size, cpumode;
	const char *path;
	void **hex;

	if (start)
		memcpy(&record, start, sizeof(record));
	size = record.header.size - sizeof(record);
	path = cursor_take(cursor, size, 1);
	cpumode = record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
	if (!path || cpumode >= PERF_RECORD_MISC_GUEST_KERNEL || !get_unaligned_le64(record.id))
		return;
	hex = table_slot(&file->build_ids, path, strnlen(path, size));
	free(*hex);
	*hex = build_id_text(record.id, build_id_size(&record));
}

static void find_features(struct perf_file *file, const u64 *bits)
{
	u64 end = file->data.offset + file->data.size;
	struct cursor sections =
		cursor_at(file, (struct perf_section){ end, file->bytes.size - end });
	struct cursor build_ids;
	bool lost = false;

	for (size_t i = 0; i < PERF_MAX_FEATURES; i++) {
		if (!(bits[i / 64] & BIT(i % 64)))
			continue;
		file->features[i] = cursor_at(file, take_section(&sections));
		lost |= sections.overrun || file->features[i].overrun;
	}
	if (lost && !file->truncated)
		notice("error: %s is truncated after its data, so names and build IDs may be missing; " PERF_RECORD_AGAIN,
		       file->name);
	file->truncated |= lost;
	for (build_ids = file->features[PERF_FEATURE_BUILD_ID];
	     build_ids.left && !build_ids.overrun;)
		take_build_id(file, &build_ids);
}

static int read_seekable(struct perf_file *file, const struct perf_file_header *header)
{
	u64 room = file->bytes.size - min(header->data.offset, (u64)file->bytes.size);

	if (read_events(file, header))
		return -1;
	file->learnt = U64_MAX;
	file->data = (struct perf_section){ file->bytes.size - room, room };
	/* perf writes the size last of all. */
	if (!header->data.size) {
		notice("%s is from a recording that did not finish; its end may be missing",
		       file->name);
		return 0;
	}
	if (header->data.size > room) {
		notice("error: %s is truncated: it has %llu of its %llu bytes of data; " PERF_RECORD_AGAIN,
		       file->name, room, header->data.size);
		file->truncated = true;
		return 0;
	}
	file->data.size = header->data.size;
	find_features(file, header->features);
	return 0;
}

static int read_header(struct perf_file *file)
{
	struct perf_file_header header = {};
	size_t size = file->bytes.size;

	memcpy(&header, file->bytes.data, min(size, sizeof(header)));
	if (!is_magic(header.magic))
		return fail("%s is %s; pipe in the output of 'perf record -o -', or name a file",
			    file->name, size ? "not perf.data" : "empty");
	if (!memcmp(header.magic, SWAPPED_MAGIC, MAGIC_SIZE))
		return fail(
			"%s is from a big-endian machine, and spt reads only little-endian perf.data; use perf itself",
			file->name);
	if (!memcmp(header.magic, OLD_MAGIC, MAGIC_SIZE))
		return fail(
			"%s is in the format of perf before Linux 3.2, which spt does not read; use perf itself",
			file->name);
	if (header.size == PIPED_HEADER_SIZE && size >= PIPED_HEADER_SIZE) {
		file->data = (struct perf_section){ PIPED_HEADER_SIZE, size - PIPED_HEADER_SIZE };
		return 0;
	}
	if (header.size < sizeof(header) || size < sizeof(header))
		return fail("%s: its header is %s; " PERF_RECORD_AGAIN, file->name,
			    size < sizeof(header) ? "truncated" : "damaged");
	return read_seekable(file, &header);
}

int perf_file_open(struct perf_file *file, int fd, const char *name)
{
	*file = (struct perf_file){ .name = name };
	if (!map_fd(fd, &file->bytes))
		return read_header(file);
	if (errno != EINVAL)
		return fail("cannot read %s: %m; %s", name, map_remedy("name a file or a pipe"));
	return spool(file, fd) ?: read_header(file);
}

void perf_file_close(struct perf_file *file)
{
	vec_free_each(&file->events, event, free((char *)event->name));
	table_free(&file->events_by_id, NULL);
	table_free(&file->build_ids, free);
	unmap_file(&file->bytes);
}

static void name_event(struct perf_event *event, const char *name, size_t most)
{
	if (event && name && most && *name && !event->name)
		event->name = make_printable(
			xasprintf("%.*s", (int)min(most, (size_t)MAX_NAME_LENGTH), name));
}

static void learn_event(struct perf_file *file, struct cursor body)
{
	struct cursor start = body;
	const void *attr;
	u32 size;

	cursor_u32(&start);
	size = cursor_u32(&start) ?: PERF_ATTR_SIZE_VER0;
	attr = cursor_take(&body, size, 1);
	if (attr && file->events.count <= MAX_EVENTS)
		add_event(file, attr, size, body);
}

void perf_file_learn(struct perf_file *file, const struct perf_event_header *record, u64 offset)
{
	struct cursor whole = cursor_at(file, (struct perf_section){ offset, record->size });
	struct cursor body = whole;
	u64 number;

	if (offset < file->learnt)
		return;
	file->learnt = offset + 1;
	cursor_take(&body, 1, sizeof(*record));
	switch (record->type) {
	case PERF_RECORD_HEADER_ATTR:
		learn_event(file, body);
		break;
	case PERF_RECORD_HEADER_BUILD_ID:
		take_build_id(file, &whole);
		break;
	case PERF_RECORD_HEADER_FEATURE:
		number = cursor_u64(&body);
		if (number < PERF_MAX_FEATURES)
			file->features[number] = body;
		break;
	case PERF_RECORD_EVENT_UPDATE:
		if (cursor_u64(&body) != UPDATE_OF_NAME)
			break;
		number = cursor_u64(&body);
		name_event(perf_file_event(file, number), (const char *)body.at, body.left);
		break;
	default:
		break;
	}
}

int perf_file_check_events(const struct perf_file *file)
{
	if (!file->events.count)
		return fail("%s lists no events; " PERF_RECORD_AGAIN, file->name);
	if (file->events.count > MAX_EVENTS)
		return fail("%s lists more events than the limit of %d; record fewer", file->name,
			    MAX_EVENTS);
	return 0;
}

void perf_file_name_events(struct perf_file *file)
{
	struct cursor list = file->features[PERF_FEATURE_EVENT_DESC];
	u32 count = cursor_u32(&list), attr_size = cursor_u32(&list);

	/* Both lists have the same order. */
	for (u32 i = 0; i < count && i < file->events.count; i++) {
		u32 nr_ids;

		cursor_take(&list, 1, attr_size);
		nr_ids = cursor_u32(&list);
		name_event(&file->events.items[i], take_text(&list), MAX_NAME_LENGTH);
		cursor_take(&list, nr_ids, sizeof(u64));
	}
	vec_for_each(event, &file->events)
		event->name = event->name ?: perf_attr_name(&event->attr);
}

const char *perf_file_text(const struct perf_file *file, enum perf_feature feature)
{
	struct cursor cursor = file->features[feature];

	return take_text(&cursor);
}

const char *perf_file_pmu(const struct perf_file *file, u32 type)
{
	struct cursor list = file->features[PERF_FEATURE_PMU_MAPPINGS];

	for (u32 count = cursor_u32(&list); count && !list.overrun; count--) {
		u32 its_type = cursor_u32(&list);
		const char *name = take_text(&list);

		if (its_type == type)
			return name;
	}
	return NULL;
}

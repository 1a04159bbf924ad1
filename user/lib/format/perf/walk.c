// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <zstd.h>

#include "lib/format/perf/walk.h"

#define INFLATED_SIZE (4 * PERF_MAX_RECORD_SIZE)

/* A file's compressed records form one zstd stream, so an inner record may span two of them. */
struct perf_inflater {
	ZSTD_DStream *stream;
	ZSTD_inBuffer input;
	bool has_more; /* the output was full before the stream ran dry */
	size_t start, end;
	u8 bytes[INFLATED_SIZE];
};

struct perf_walk *perf_walk_begin(struct perf_file *file)
{
	struct perf_walk *walk = xcalloc(1, sizeof(*walk));

	walk->file = file;
	walk->next = file->data.offset;
	walk->end = file->data.offset + file->data.size;
	return walk;
}

struct perf_walk *perf_walk_feature(struct perf_file *file, enum perf_feature feature)
{
	struct perf_walk *walk = perf_walk_begin(file);
	struct cursor records = file->features[feature];

	walk->next = records.left ? records.at - file->bytes.data : 0;
	walk->end = walk->next + records.left;
	return walk;
}

void perf_walk_end(struct perf_walk *walk)
{
	if (walk->inflater)
		ZSTD_freeDStream(walk->inflater->stream);
	free(walk->inflater);
	free(walk);
}

/* Takes the record at @bytes, if all of it is there. */
static bool take_record(struct perf_walk *walk, const u8 *bytes, size_t available)
{
	struct perf_event_header header;

	if (available < sizeof(header))
		return false;
	memcpy(&header, bytes, sizeof(header));
	if (header.size < sizeof(header))
		walk->fault = "a record is shorter than its header";
	if (walk->fault || header.size > available)
		return false;
	walk->record = (size_t)bytes % sizeof(u64) ? memcpy(walk->aligned, bytes, header.size) :
						     (const void *)bytes;
	return true;
}

static bool next_inflated(struct perf_walk *walk)
{
	struct perf_inflater *inflater = walk->inflater;

	while (!take_record(walk, inflater->bytes + inflater->start,
			    inflater->end - inflater->start)) {
		ZSTD_outBuffer output = { inflater->bytes, INFLATED_SIZE,
					  inflater->end - inflater->start };

		if (walk->fault ||
		    (!inflater->has_more && inflater->input.pos == inflater->input.size))
			return false;
		memmove(inflater->bytes, inflater->bytes + inflater->start, output.pos);
		if (ZSTD_isError(
			    ZSTD_decompressStream(inflater->stream, &output, &inflater->input)))
			walk->fault = "its compressed data is damaged";
		inflater->start = 0;
		inflater->end = output.pos;
		inflater->has_more = output.pos == output.size;
	}
	inflater->start += walk->record->size;
	return true;
}

static void begin_inflating(struct perf_walk *walk, struct cursor body)
{
	/* PERF_RECORD_COMPRESSED2 is padded, so it states the size of its data. */
	u64 size = walk->record->type == PERF_RECORD_COMPRESSED2 ? cursor_u64(&body) : body.left;

	if (!walk->inflater) {
		walk->inflater = xcalloc(1, sizeof(*walk->inflater));
		walk->inflater->stream = ZSTD_createDStream();
	}
	walk->inflater->input = (ZSTD_inBuffer){ body.at, min(size, (u64)body.left), 0 };
}

/* What follows the record without counting in its size. */
static void take_payload(struct perf_walk *walk, u64 size)
{
	walk->payload.offset = walk->next;
	walk->payload.size = min(size, walk->end - walk->next);
	walk->next += walk->payload.size;
	if (walk->payload.size < size)
		walk->fault = "it ends inside a record";
}

static bool next_plain(struct perf_walk *walk)
{
	struct perf_file *file = walk->file;
	u64 left = walk->end - walk->next;
	struct cursor body;

	release_behind(&file->bytes, walk->offset, walk->next);
	walk->offset = walk->next;
	if (!take_record(walk, file->bytes.data + walk->offset, left)) {
		if (!walk->fault &&
		    (left || (walk->inflater && walk->inflater->start < walk->inflater->end)))
			walk->fault = "it ends inside a record";
		return false;
	}
	walk->next += walk->record->size;
	if (likely(walk->record->type < PERF_RECORD_FIRST_OF_TOOLS))
		return true;
	body = (struct cursor){ .at = file->bytes.data + walk->offset + sizeof(*walk->record),
				.left = walk->record->size - sizeof(*walk->record) };
	switch (walk->record->type) {
	case PERF_RECORD_AUXTRACE:
		take_payload(walk, cursor_u64(&body));
		break;
	case PERF_RECORD_HEADER_TRACING_DATA:
		take_payload(walk, cursor_u32(&body));
		break;
	case PERF_RECORD_COMPRESSED:
	case PERF_RECORD_COMPRESSED2:
		begin_inflating(walk, body);
		break;
	default:
		perf_file_learn(file, walk->record, walk->offset);
	}
	return true;
}

static const struct perf_event *event_of(const struct perf_walk *walk)
{
	const struct perf_file *file = walk->file;
	const struct perf_event *first = file->events.items;
	u64 id;

	if (file->events.count < 2)
		return first;
	/* Records that a tool made up have the first event's trailer, and often no ID in it. */
	id = perf_record_id(&first->attr, walk->record);
	if (!id)
		return first;
	return perf_file_event(file, id) ?: walk->record->type == PERF_RECORD_SAMPLE ? NULL : first;
}

static bool parse(struct perf_walk *walk)
{
	const struct perf_event_header *record = walk->record;
	u64 earlier = walk->sample.time;
	const struct perf_event_attr *attr;

	if (record->type >= PERF_RECORD_FIRST_OF_TOOLS)
		return record->type != PERF_RECORD_AUXTRACE ||
		       record->size >= sizeof(struct perf_auxtrace_record);
	walk->event = event_of(walk);
	attr = walk->event ? &walk->event->attr : NULL;
	if (!attr || !perf_record_parse(attr, record, &walk->sample)) {
		walk->sample.time = earlier;
		return false;
	}
	walk->timed = attr->sample_type & PERF_SAMPLE_TIME &&
		      (attr->sample_id_all || record->type == PERF_RECORD_SAMPLE);
	if (!walk->timed)
		walk->sample.time = earlier + 1;
	return true;
}

bool perf_walk_next(struct perf_walk *walk)
{
	while (!walk->fault) {
		walk->payload = (struct perf_section){};
		if (!(walk->inflater && next_inflated(walk)) && (walk->fault || !next_plain(walk)))
			return false;
		if (parse(walk))
			return true;
		if (!walk->nr_skipped++)
			walk->first_skipped = walk->offset;
	}
	return false;
}

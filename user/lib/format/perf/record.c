// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/format/perf/cursor.h"
#include "lib/format/perf/record.h"

#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)
#define FIELDS_BEFORE_ID (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)
#define FIELDS_AFTER_ID	 (PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)

static const struct {
	u8 size;
	bool has_text;
} bodies[] = {
	[PERF_RECORD_MMAP] = { offsetof(struct perf_mmap_record, path), true },
	[PERF_RECORD_LOST] = { sizeof(struct perf_lost_record), false },
	[PERF_RECORD_COMM] = { offsetof(struct perf_comm_record, comm), true },
	[PERF_RECORD_EXIT] = { sizeof(struct perf_task_record), false },
	[PERF_RECORD_FORK] = { sizeof(struct perf_task_record), false },
	[PERF_RECORD_MMAP2] = { offsetof(struct perf_mmap2_record, path), true },
	[PERF_RECORD_AUX] = { sizeof(struct perf_aux_record), false },
	[PERF_RECORD_ITRACE_START] = { sizeof(struct perf_thread_record), false },
	[PERF_RECORD_LOST_SAMPLES] = { sizeof(struct perf_lost_samples_record), false },
	[PERF_RECORD_SWITCH_CPU_WIDE] = { sizeof(struct perf_thread_record), false },
	[PERF_RECORD_KSYMBOL] = { offsetof(struct perf_ksymbol_record, name), true },
	[PERF_RECORD_TEXT_POKE] = { offsetof(struct perf_text_poke_record, bytes), false },
	[PERF_RECORD_AUX_OUTPUT_HW_ID] = { sizeof(struct perf_hardware_id_record), false },
};

static size_t words_of(u64 fields)
{
	return __builtin_popcountll(fields);
}

u64 perf_record_id(const struct perf_event_attr *any, const struct perf_event_header *record)
{
	size_t words = record->size / sizeof(u64), place;
	bool fixed = any->sample_type & PERF_SAMPLE_IDENTIFIER;

	if (!fixed && !(any->sample_type & PERF_SAMPLE_ID))
		return 0;
	if (record->type == PERF_RECORD_SAMPLE)
		place = 1 + (fixed ? 0 : words_of(any->sample_type & FIELDS_BEFORE_ID));
	else if (any->sample_id_all)
		place = words - 1 - (fixed ? 0 : words_of(any->sample_type & FIELDS_AFTER_ID));
	else
		return 0;
	return place && place < words ? ((const u64 *)record)[place] : 0;
}

/* The part that samples and trailers share; a trailer never has an address. */
static void take_identity(struct cursor *cursor, u64 fields, struct perf_sample *sample)
{
	if (fields & PERF_SAMPLE_TID) {
		sample->pid = cursor_u32(cursor);
		sample->tid = cursor_u32(cursor);
	}
	if (fields & PERF_SAMPLE_TIME)
		sample->time = cursor_u64(cursor);
	if (fields & PERF_SAMPLE_ADDR)
		sample->address = cursor_u64(cursor);
	if (fields & PERF_SAMPLE_ID)
		sample->id = cursor_u64(cursor);
	if (fields & PERF_SAMPLE_STREAM_ID)
		sample->stream_id = cursor_u64(cursor);
	if (fields & PERF_SAMPLE_CPU)
		sample->cpu = (u32)cursor_u64(cursor);
}

static void skip_counters(struct cursor *cursor, u64 format)
{
	u64 count = format & PERF_FORMAT_GROUP ? cursor_u64(cursor) : 1;
	u64 times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
	size_t words_each = 1 + words_of(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST));

	cursor_take(cursor, words_of(times), sizeof(u64));
	cursor_take(cursor, count, words_each * sizeof(u64));
}

/* What comes after the branch stack is of no use to us. */
static bool parse_sample(const struct perf_event_attr *attr, const struct perf_event_header *record,
			 struct perf_sample *sample)
{
	struct cursor cursor = { .at = (const u8 *)record, .left = record->size };
	u64 fields = attr->sample_type;

	cursor_take(&cursor, 1, sizeof(*record));
	if (fields & PERF_SAMPLE_IDENTIFIER)
		sample->id = cursor_u64(&cursor);
	if (fields & PERF_SAMPLE_IP)
		sample->ip = cursor_u64(&cursor);
	take_identity(&cursor, fields, sample);
	if (fields & PERF_SAMPLE_PERIOD)
		sample->period = cursor_u64(&cursor);
	else
		sample->period = attr->freq ? 1 : attr->sample_period ?: 1;
	if (fields & PERF_SAMPLE_READ)
		skip_counters(&cursor, attr->read_format);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		sample->chain_length = cursor_u64(&cursor);
		sample->chain = cursor_take(&cursor, sample->chain_length, sizeof(u64));
	}
	if (fields & PERF_SAMPLE_RAW) {
		sample->raw_size = cursor_u32(&cursor);
		sample->raw = cursor_take(&cursor, sample->raw_size, 1);
	}
	if (fields & PERF_SAMPLE_BRANCH_STACK) {
		if ((size_t)cursor.at % sizeof(u64))
			return false;
		sample->nr_branches = cursor_u64(&cursor);
		if (attr->branch_sample_type & PERF_SAMPLE_BRANCH_HW_INDEX)
			cursor_u64(&cursor);
		sample->branches =
			cursor_take(&cursor, sample->nr_branches, sizeof(*sample->branches));
	}
	return !cursor.overrun;
}

static bool has_body(const struct perf_event_header *record)
{
	const struct perf_text_poke_record *poke = (const void *)record;
	size_t size;

	if (record->type >= ARRAY_SIZE(bodies))
		return true;
	size = bodies[record->type].size;
	if (record->size < size)
		return false;
	if (bodies[record->type].has_text)
		return memchr((const u8 *)record + size, 0, record->size - size);
	return record->type != PERF_RECORD_TEXT_POKE ||
	       (size_t)poke->old_length + poke->new_length <= record->size - size;
}

bool perf_record_parse(const struct perf_event_attr *attr, const struct perf_event_header *record,
		       struct perf_sample *sample)
{
	u64 fields = attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;
	struct cursor trailer = { .left = words_of(fields) * sizeof(u64) };

	*sample = (struct perf_sample){
		.pid = PERF_NO_TASK,
		.tid = PERF_NO_TASK,
		.cpu = -1,
		.cpumode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK,
	};
	if (record->type == PERF_RECORD_SAMPLE)
		return parse_sample(attr, record, sample);
	if (record->size < sizeof(*record) + trailer.left)
		return false;
	trailer.at = (const u8 *)record + record->size - trailer.left;
	take_identity(&trailer, fields, sample);
	if (fields & PERF_SAMPLE_IDENTIFIER)
		sample->id = cursor_u64(&trailer);
	return has_body(record);
}

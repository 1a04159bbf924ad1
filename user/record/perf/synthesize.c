// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <limits.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/text.h"
#include "record/perf/synthesize.h"

/* A header's size has 16 bits. */
#define MAX_WORDS	(PERF_MAX_RECORD_SIZE / sizeof(u64) - 1)
#define BRANCH_WORDS	(sizeof(struct perf_branch_entry) / sizeof(u64))
#define MAX_CHAIN_WORDS (MAX_WORDS / 2)

struct draft {
	size_t count;
	u64 words[MAX_WORDS];
};

/* Pads to a whole word. */
static void put(struct draft *draft, const void *bytes, size_t size)
{
	if (!size)
		return;
	draft->words[draft->count + (size - 1) / sizeof(u64)] = 0;
	memcpy(draft->words + draft->count, bytes, size);
	draft->count += (size + sizeof(u64) - 1) / sizeof(u64);
}

static void put_if(struct draft *draft, bool wanted, u64 word)
{
	if (wanted)
		draft->words[draft->count++] = word;
}

static u64 id_of(const struct perf_event *event, const struct perf_sample *who)
{
	return who->id || !event->ids.count ? who->id : event->ids.items[0];
}

static void put_identity(struct draft *draft, u64 fields, u64 id, const struct perf_sample *who)
{
	put_if(draft, fields & PERF_SAMPLE_TID, (u64)who->tid << 32 | who->pid);
	put_if(draft, fields & PERF_SAMPLE_TIME, who->time);
	put_if(draft, fields & PERF_SAMPLE_ADDR, who->address);
	put_if(draft, fields & PERF_SAMPLE_ID, id);
	put_if(draft, fields & PERF_SAMPLE_STREAM_ID, who->stream_id ?: id);
	put_if(draft, fields & PERF_SAMPLE_CPU, (u32)who->cpu);
}

static void submit(struct perf_writer *writer, struct draft *draft, struct perf_event_header header)
{
	header.size = draft->count * sizeof(u64);
	memcpy(draft->words, &header, sizeof(header));
	perf_write_records(writer, draft->words, header.size);
}

void perf_write_sample(struct perf_writer *writer, const struct perf_event *event,
		       const struct perf_sample *sample)
{
	struct perf_event_header header = { .type = PERF_RECORD_SAMPLE, .misc = sample->cpumode };
	u64 fields = event->attr.sample_type, id = id_of(event, sample);
	struct draft draft;

	draft.count = 1;
	put_if(&draft, fields & PERF_SAMPLE_IDENTIFIER, id);
	put_if(&draft, fields & PERF_SAMPLE_IP, sample->ip);
	put_identity(&draft, fields, id, sample);
	put_if(&draft, fields & PERF_SAMPLE_PERIOD, sample->period);
	if (fields & PERF_SAMPLE_CALLCHAIN) {
		u64 length = min(sample->chain_length, MAX_CHAIN_WORDS);

		put(&draft, &length, sizeof(length));
		put(&draft, sample->chain, length * sizeof(u64));
	}
	if (fields & PERF_SAMPLE_BRANCH_STACK) {
		u64 count = min(sample->nr_branches, (MAX_WORDS - draft.count - 1) / BRANCH_WORDS);

		put(&draft, &count, sizeof(count));
		put(&draft, sample->branches, count * sizeof(*sample->branches));
	}
	submit(writer, &draft, header);
}

/* @body starts with its header. @text may be NULL. */
static void write_sideband(struct perf_writer *writer, const struct perf_sample *who,
			   const void *body, size_t size, const char *text)
{
	const struct perf_event *event = perf_writer_events(writer);
	u64 fields = event->attr.sample_id_all ? event->attr.sample_type & ~PERF_SAMPLE_ADDR : 0;
	struct draft draft;

	draft.count = 0;
	put(&draft, body, size);
	if (text) {
		size_t length = strnlen(text, PATH_MAX - 1);

		put(&draft, text, length);
		put_if(&draft, length % sizeof(u64) == 0, 0);
	}
	put_identity(&draft, fields, id_of(event, who), who);
	put_if(&draft, fields & PERF_SAMPLE_IDENTIFIER, id_of(event, who));
	submit(writer, &draft, *(const struct perf_event_header *)body);
}

void perf_write_mmap(struct perf_writer *writer, const struct perf_sample *who,
		     const struct perf_mapping *mapping)
{
	bool kernel = has_prefix(mapping->path, PERF_KERNEL_NAME);
	struct perf_mmap2_record record = {
		.header = { .type = PERF_RECORD_MMAP2, .misc = who->cpumode },
		.pid = who->pid,
		.tid = who->tid,
		.address = mapping->address,
		.length = mapping->length,
		.offset = mapping->offset,
		.protection = PROT_READ | PROT_EXEC,
		.flags = MAP_PRIVATE,
	};

	write_sideband(writer, who, &record, sizeof(record), mapping->path);
	perf_add_build_id(writer, kernel ? PERF_KERNEL_NAME : mapping->path, mapping->build_id,
			  who->cpumode);
}

void perf_write_comm(struct perf_writer *writer, const struct perf_sample *who, const char *comm,
		     bool exec)
{
	struct perf_comm_record record = {
		.header = { .type = PERF_RECORD_COMM,
			    .misc = exec ? PERF_RECORD_MISC_COMM_EXEC : 0 },
		.pid = who->pid,
		.tid = who->tid,
	};

	write_sideband(writer, who, &record, sizeof(record), comm);
}

void perf_write_task(struct perf_writer *writer, const struct perf_sample *who, u32 type,
		     u32 parent_pid, u32 parent_tid)
{
	struct perf_task_record record = {
		.header.type = type,
		.pid = who->pid,
		.parent_pid = parent_pid,
		.tid = who->tid,
		.parent_tid = parent_tid,
		.time = who->time,
	};

	write_sideband(writer, who, &record, sizeof(record), NULL);
}

void perf_write_lost(struct perf_writer *writer, const struct perf_sample *who, u64 count)
{
	struct perf_lost_record record = {
		.header.type = PERF_RECORD_LOST,
		.id = id_of(perf_writer_events(writer), who),
		.count = count,
	};

	write_sideband(writer, who, &record, sizeof(record), NULL);
}

void perf_write_lost_samples(struct perf_writer *writer, const struct perf_sample *who, u64 count)
{
	struct perf_lost_samples_record record = {
		.header.type = PERF_RECORD_LOST_SAMPLES,
		.count = count,
	};

	write_sideband(writer, who, &record, sizeof(record), NULL);
}

void perf_write_round(struct perf_writer *writer)
{
	struct perf_event_header record = { .type = PERF_RECORD_FINISHED_ROUND,
					    .size = sizeof(record) };

	perf_write_records(writer, &record, sizeof(record));
}

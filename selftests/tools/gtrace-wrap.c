// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * gtrace-wrap CAPTURE PERF.DATA [FORM]...
 *
 * Wraps a capture's N-Trace as perf would have recorded it with the gtrace PMU, on the CPUs 2 and
 * 3. The messages stay as they are, but for their SRC and the thread in their Ownership. Without a
 * FORM it is the layout with settings, per CPU, raw, and with time and context on.
 */
#include <fcntl.h>

#include "lib/base/message.h"
#include "coresight.h"
#include "lib/protocol/ntrace/message.h"
#include "record/perf/synthesize.h"
#include "lib/trace/trace.h"

#define PMU_TYPE       11
#define AUXTRACE_KIND  8
#define EVENT_ID       1
#define FIRST_CPU      2
#define NR_CPUS	       4
#define SRC_BITS       2
#define SYNC_ENABLE    5
#define SCONTEXT       2
#define PRIVILEGE_MASK 0x1c

enum form {
	BASE,	    /* no settings, so no context */
	PER_THREAD, /* likewise no context */
	NO_CONTEXT,
	SNAPSHOT, /* the first half of each ring's first run is overwritten */
	FRAMED,
	TIMELESS, /* there is a timer, but the event did not ask for it */
	ETRACE,
	NR_FORMS,
};

static const char *const form_names[NR_FORMS] = { "base",   "per-thread", "no-context", "snapshot",
						  "framed", "timeless",	  "e-trace" };

/* From an enable to the next. */
struct run {
	struct span span;
	u64 time; /* at its end */
	u32 cpu;
	const struct thread *thread;
};

static struct trace trace;
static struct perf_writer *writer;
static VEC(struct run) runs;
static struct table heads; /* of the rings, by CPU or thread */
static u32 forms;

static bool has(enum form form)
{
	return forms & BIT(form);
}

static bool has_context(void)
{
	return !(forms & (BIT(BASE) | BIT(PER_THREAD) | BIT(NO_CONTEXT)));
}

static void put_record(u32 type, const void *body, size_t size)
{
	u64 record[32] = {};

	memcpy(record, &(struct perf_event_header){ type, 0, sizeof(u64) + size }, sizeof(u64));
	memcpy(record + 1, body, size);
	perf_write_records(writer, record, sizeof(u64) + size);
}

static void put_settings(void)
{
	const u64 base[] = { AUXTRACE_KIND, PMU_TYPE };
	/* For each CPU: its number, the words left, N-Trace, context, the width of SRC, a timer. */
	const u64 blocks[] = { AUXTRACE_KIND, (u64)PMU_TYPE << 32 | 2,
			       FIRST_CPU,     4,
			       !has(ETRACE),  1,
			       SRC_BITS,      1,
			       FIRST_CPU + 1, 4,
			       !has(ETRACE),  1,
			       SRC_BITS,      1 };

	put_record(PERF_RECORD_AUXTRACE_INFO, has(BASE) ? base : blocks,
		   has(BASE) ? sizeof(base) : sizeof(blocks));
	perf_add_feature(writer, PERF_FEATURE_NRCPUS, (u32[]){ NR_CPUS, NR_CPUS }, 2 * sizeof(u32));
	perf_add_feature(writer, PERF_FEATURE_PMU_MAPPINGS, (u32[]){ 1, PMU_TYPE },
			 2 * sizeof(u32));
	perf_add_text(writer, PERF_FEATURE_PMU_MAPPINGS, "gtrace");
	perf_add_text(writer, PERF_FEATURE_ARCH, "riscv64");
}

static void put_sideband(const char *directory)
{
	vec_for_each(event, &trace.capture.events) {
		struct perf_sample who = { .time = event->time,
					   .pid = event->pid,
					   .tid = event->tid,
					   .cpu = FIRST_CPU,
					   .cpumode = PERF_RECORD_MISC_USER };
		__autofree char *code =
			xasprintf("%s/" CAPTURE_CODE "/%s", directory, event->code ?: "");

		if (event->kind == SIDEBAND_EXEC || event->kind == SIDEBAND_COMM)
			perf_write_comm(writer, &who, event->comm ?: "",
					event->kind == SIDEBAND_EXEC);
		else if (event->kind == SIDEBAND_FORK)
			perf_write_task(writer, &who, PERF_RECORD_FORK, event->parent_pid,
					event->parent_tid);
		else if (event->kind == SIDEBAND_MMAP && event->code)
			perf_write_mmap(writer, &who,
					&(struct perf_mapping){ event->address, event->length,
								event->offset, code, NULL });
	}
}

/* A run belongs to the thread that the capture has at its middle. */
static void find_runs(const struct stream *stream, u32 cpu)
{
	struct nt_reader reader = nt_reader_for((struct span){ stream, 0, stream->bytes.size });
	struct run *run = NULL;
	u64 began = 0;

	while (reader.at < reader.end) {
		size_t offset = reader.at - stream->bytes.data;
		struct nt_message message;

		if (nt_read_message(&reader, &message))
			break;
		if (nt_has(&message, NT_SYNC) && (!run || message.fields[NT_SYNC] == SYNC_ENABLE)) {
			began = stream_time(stream, reader.ticks);
			run = vec_push(&runs);
			*run = (struct run){ .span = { stream, offset, 0 }, .cpu = cpu };
		}
		if (!run || message.tcode == NT_NO_MESSAGE)
			continue;
		run->span.end = reader.at - stream->bytes.data;
		run->time = stream_time(stream, reader.ticks);
		run->thread = image_context(&trace.image, &stream->info, 0, (began + run->time) / 2)
				      .thread;
	}
}

static int order_runs(const void *left, const void *right)
{
	const struct run *a = left, *b = right;

	return compare(a->time, b->time) ?: compare(a->span.start, b->span.start);
}

/* A message's first field, with the TCODE and the SRC before it. @mark ends it. */
static void put_start(struct buffer *out, const struct run *run, u8 tcode, u128 bits, u32 width,
		      u8 mark)
{
	bits = bits << SRC_BITS | run->cpu;
	*vec_push(&out->list) = tcode << 2;
	for (width += SRC_BITS; width > 6; width -= 6, bits >>= 6)
		*vec_push(&out->list) = bits << 2;
	*vec_push(&out->list) = bits << 2 | mark;
}

static void copy_message(struct buffer *out, const struct run *run, const u8 *start, const u8 *end)
{
	u32 old_bits = run->span.stream->info.ntrace.src_bits, width = 0;
	const u8 *at = start + 1;
	u128 bits = 0;

	do {
		bits |= (u128)(*at >> 2) << width;
		width += 6;
	} while (!(*at++ & 3));
	put_start(out, run, *start >> 2, bits >> old_bits, width - old_bits, at[-1] & 3);
	buffer_add(out, at, end - at);
}

static void rewrite(struct buffer *out, const struct run *run)
{
	struct nt_reader reader = nt_reader_for(run->span);

	while (reader.at < reader.end) {
		const u8 *start = reader.at;
		struct nt_message message, next;
		struct nt_reader ahead;
		u64 process = run->thread->tid << 5 | SCONTEXT;

		nt_read_message(&reader, &message);
		if (*start == NT_IDLE)
			continue;
		copy_message(out, run, start, reader.at);
		if (!nt_has(&message, NT_SYNC) || !has_context() ||
		    run->span.stream->info.ntrace.context_is_tid)
			continue;
		ahead = reader;
		if (ahead.at < ahead.end && !nt_read_message(&ahead, &next) &&
		    nt_has(&next, NT_PROCESS)) {
			process |= next.fields[NT_PROCESS] & PRIVILEGE_MASK;
			reader = ahead;
		}
		put_start(out, run, NT_OWNERSHIP, process, 32, NT_END_OF_MESSAGE);
	}
}

/* Garbage lies between the runs in a ring, as it may after a sink's last word. */
static void put_run(const struct run *run)
{
	u64 owner = has(PER_THREAD) ? run->thread->tid : run->cpu;
	u64 *head = (u64 *)table_slot(&heads, &owner, sizeof(owner));
	u64 flags = has(FRAMED) ? 0x300 : !has(BASE) ? 0 : has(ETRACE) ? 0x100 : 0x200;
	u64 who = run->thread->tid << 32 | run->thread->pid, size, lost = 0;
	struct buffer bytes = {};

	rewrite(&bytes, run);
	if (has(FRAMED)) {
		struct framer framer = {};

		framer_add(&framer, run->cpu, bytes.list.items, bytes.list.count);
		bytes.list.count = 0;
		framer_flush(&framer, &bytes);
	}
	size = bytes.list.count;
	do
		*vec_push(&bytes.list) = 0x5a;
	while (bytes.list.count % 8);
	if (has(SNAPSHOT) && !*head)
		lost = size / 2 / FRAME_SIZE * FRAME_SIZE;

	put_record(PERF_RECORD_AUX,
		   (u64[]){ *head + (has(SNAPSHOT) ? size : 0), size,
			    flags | (has(SNAPSHOT) ? PERF_AUX_FLAG_OVERWRITE : 0), who, run->time,
			    run->cpu, EVENT_ID },
		   7 * sizeof(u64));
	put_record(PERF_RECORD_AUXTRACE,
		   (u64[]){ bytes.list.count - lost, *head + lost, 0, run->thread->tid << 32,
			    has(PER_THREAD) ? U32_MAX : run->cpu },
		   5 * sizeof(u64));
	perf_write_records(writer, bytes.list.items + lost, bytes.list.count - lost);
	*head += bytes.list.count;
	vec_free(&bytes.list);
}

int main(int argc, char **argv)
{
	__autofree char *directory = argc > 2 ? realpath(argv[1], NULL) : NULL;
	static struct perf_event event = { .name = "gtrace//" };

	for (int i = 3; i < argc; i++)
		for (enum form form = 0; form < NR_FORMS; form++)
			forms |= !strcmp(argv[i], form_names[form]) << form;
	trace_init(&trace);
	if (!directory || capture_read_directory(&trace.capture, directory) ||
	    trace_prepare(&trace))
		die("usage: gtrace-wrap CAPTURE PERF.DATA [FORM]...");
	event.attr = (struct perf_event_attr){
		.type = PMU_TYPE,
		.size = sizeof(event.attr),
		.config = 1 | has_context() << 1 | !(has(BASE) || has(TIMELESS)) << 8,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU |
			       PERF_SAMPLE_IDENTIFIER,
		.exclude_kernel = 1,
		.enable_on_exec = !has_context(),
		.sample_id_all = 1,
	};
	*vec_push(&event.ids) = EVENT_ID;
	writer = perf_writer_start(creat(argv[2], 0600), argv[2], &event, 1);
	put_settings();
	put_sideband(directory);
	vec_for_each(stream, &trace.capture.streams)
		find_runs(stream, FIRST_CPU + stream_index(&trace, stream) % 2);
	vec_sort(&runs, order_runs);
	vec_for_each(run, &runs)
		put_run(run);
	return perf_writer_finish(writer) ? EXIT_FAILURE : EXIT_SUCCESS;
}

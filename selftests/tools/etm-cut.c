// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * etm-cut SNAPSHOT LOG
 *
 * The snapshot has one raw stream, which decodes to the addresses in LOG. This cuts it at every
 * byte. The part before a cut must give the log's start, and the part after it the log's end. It
 * also spoils each byte in turn; listing and counting must then still agree.
 */
#include "lib/base/message.h"
#include "lib/flow/flow.h"
#include "lib/format/snapshot/snapshot.h"
#include "lib/trace/trace.h"

#define INSTRUCTION_SIZE 4
/* How much of the trace around a spoilt byte is decoded. */
#define REACH 400

static VEC(u64) logged, listed;
static struct trace trace;
static struct flow flow;
static struct flow_worker *worker;
static struct flow_batch batch;

static void list_steps(void)
{
	vec_for_each(step, &batch.steps)
		for (u64 at = 0; at < flow.graph.blocks[step->block].size; at += INSTRUCTION_SIZE)
			*vec_push(&listed) = step->address + at;
}

/* Counts in one chunk, and lists in the smallest. Its own copy lets ASan see a read past the end. */
static void decode(const u8 *bytes, size_t size, size_t cut)
{
	__autofree u8 *copy = xmemdup(bytes, size, size);
	struct stream stream = { .info = trace.capture.streams.items->info,
				 .bytes = { copy, size } };
	struct chunk chunk = { trace.protocols[0], { &stream, 0, size }, .until = size };
	u64 counted;

	listed.count = 0;
	chunk.span.start = chunk.protocol->find_sync(chunk.span);
	if (chunk.span.start == size)
		return;
	flow_decode(worker, &chunk, &batch);
	counted = batch.instructions;
	for (chunk.listed = true; chunk.span.start < size; chunk.span.start = chunk.until) {
		chunk.until = chunk.protocol->find_sync(
			(struct span){ &stream, chunk.span.start + 1, size });
		flow_decode(worker, &chunk, &batch);
		list_steps();
	}
	if (counted != listed.count)
		die("at %zu, %llu instructions are counted and %zu listed", cut, counted,
		    listed.count);
}

static bool is_logged_at(size_t index)
{
	return !listed.count ||
	       (listed.count <= logged.count &&
		!memcmp(listed.items, logged.items + index, listed.count * sizeof(u64)));
}

static void cut_everywhere(const u8 *bytes, size_t size)
{
	size_t head = 0, tail = logged.count;

	for (size_t cut = 1; cut < size; cut++) {
		decode(bytes, cut, cut);
		if (!is_logged_at(0) || listed.count < head)
			die("the trace before %zu does not give the log's start", cut);
		head = listed.count;
		decode(bytes + cut, size - cut, cut);
		if (!is_logged_at(logged.count - listed.count) || listed.count > tail)
			die("the trace after %zu does not give the log's end", cut);
		tail = listed.count;
	}
	decode(bytes, size, size);
	if (listed.count != logged.count)
		die("the whole trace does not give the log");
}

static void spoil_everywhere(const u8 *bytes, size_t size)
{
	__autofree u8 *copy = xmemdup(bytes, size, size);

	for (size_t at = 0; at < size; at++) {
		size_t start = at - min(at, (size_t)REACH);

		copy[at] = random();
		decode(copy + start, min(at + REACH, size) - start, at);
		copy[at] = bytes[at];
	}
}

int main(int argc, char **argv)
{
	__autofclose FILE *log = argc == 3 ? fopen(argv[2], "r") : NULL;
	const struct mapped_file *bytes;
	u64 address;

	trace_init(&trace);
	if (!log || snapshot_read(&trace.capture, argv[1]) || trace_prepare(&trace))
		die("usage: etm-cut SNAPSHOT LOG");
	/* NOLINTNEXTLINE(cert-err34-c): the tests write the log */
	while (fscanf(log, "%llx", &address) == 1)
		*vec_push(&logged) = address;
	flow_init(&flow, &trace.image);
	worker = flow_worker_new(&flow);
	bytes = &trace.capture.streams.items->bytes;
	cut_everywhere(bytes->data, bytes->size);
	spoil_everywhere(bytes->data, bytes->size);
	printf("%zu places\n", bytes->size);
	return EXIT_SUCCESS;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The corners of perf.data that no recording here reaches at will. */
#include "harness.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <zstd.h>

#include "lib/format/perf/intel-pt.h"
#include "lib/format/perf/reader.h"
#include "record/perf/synthesize.h"
#include "lib/merge/samples.h"

#define PT_TYPE 8
#define FIELDS	(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU)

static struct perf_event event = {
	.attr = { .type = PT_TYPE,
		  .config = INTEL_PT_TSC,
		  .sample_type = FIELDS,
		  .sample_id_all = 1 },
	.name = "event",
};
static struct perf_writer *writer;
static struct trace trace;
static int fd = -1;

static void begin(void)
{
	close_indirect(&fd);
	fd = memfd_create("perf.data", 0);
	writer = perf_writer_start(fd, "test", &event, 1);
}

static int read_back(void)
{
	static char path[32];
	static bool is_open;

	if (writer)
		perf_writer_finish(writer);
	writer = NULL;
	if (is_open)
		trace_free(&trace);
	is_open = true;
	trace_init(&trace);
	sprintf(path, "/proc/self/fd/%d", fd);
	return perf_read(&trace.capture, path, &(struct perf_lookup){ ".", true }) ?:
		       trace_prepare(&trace);
}

/* As words, with the trailer last. */
#define PUT(type, misc, ...) \
	put(type, misc, (u64[]){ 0, __VA_ARGS__ }, sizeof((u64[]){ 0, __VA_ARGS__ }))
#define PAIR(id)	   ((u64)(id) << 32 | (id))
#define TRAILER(tid, time) PAIR(tid), time, 0

static void put(u32 type, u16 misc, u64 *words, size_t size)
{
	memcpy(words, &(struct perf_event_header){ type, misc, size }, sizeof(*words));
	perf_write_records(writer, words, size);
}

/* A tick is a nanosecond. */
static void begin_trace(bool snapshots)
{
	begin();
	PUT(PERF_RECORD_AUXTRACE_INFO, 0, 1, PT_TYPE, 0, 1, 0, 1, 0, 0, 2, snapshots, 1);
}

static void put_piece(const u8 *bytes, u64 size, u64 position)
{
	u64 padding = -size % 8;

	PUT(PERF_RECORD_AUXTRACE, 0, size + padding, position, 0, 0, 0);
	perf_write_records(writer, bytes, size);
	perf_write_records(writer, &(u64){ 0 }, padding);
}

static void put_sample(u64 time, u64 ip)
{
	perf_write_sample(writer, &event, &(struct perf_sample){ .time = time, .ip = ip });
}

/* With many zeroes, which look like padding. */
static u8 *random_trace(void)
{
	static u8 bytes[64 * KIB];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = random() % 3 ? random() : 0;
	return bytes;
}

/* NOLINTBEGIN(bugprone-suspicious-semicolon): the harness's assertions end in a loop */

#define STREAM (trace.capture.streams.items)

TEST(pieces_lose_their_padding_and_nothing_else)
{
	for (int seed = 0; seed < 50; seed++) {
		const u8 *bytes = (srandom(seed), random_trace());
		u64 end = 0;

		begin_trace(false);
		for (u64 size; end < 5000; end += size) {
			size = random() % 300 + 1;
			PUT(PERF_RECORD_AUX, 0, end, size, 0, TRAILER(1, 1));
			put_piece(bytes + end, size, end);
		}
		ASSERT_EQ(read_back(), 0);
		ASSERT_EQ(STREAM->bytes.size, end);
		ASSERT_EQ(memcmp(STREAM->bytes.data, bytes, end), 0);
		ASSERT_EQ(STREAM->breaks.count, 0);
	}
}

TEST(lost_trace_is_a_break)
{
	const u8 *bytes = random_trace();

	begin_trace(false);
	PUT(PERF_RECORD_AUX, 0, 0, 37, PERF_AUX_FLAG_TRUNCATED, TRAILER(1, 1));
	PUT(PERF_RECORD_AUX, 0, 37, 0, PERF_AUX_FLAG_TRUNCATED, TRAILER(1, 2));
	put_piece(bytes, 96, 0);
	put_piece(bytes, 96, 1096);
	ASSERT_EQ(read_back(), 0);
	ASSERT_EQ(STREAM->breaks.count, 2);
	EXPECT_EQ(STREAM->breaks.items[0].offset, 37);
	EXPECT_EQ(STREAM->breaks.items[1].offset, 96);
	EXPECT_EQ(STREAM->breaks.items[1].lost, 1000);
}

/* As perf takes them: what is new until the ring has wrapped, and then all of it. */
TEST(snapshots_repeat_nothing_and_mark_what_they_miss)
{
	const u64 ring = 1024;

	for (int seed = 0; seed < 200; seed++) {
		const u8 *bytes = (srandom(seed), random_trace());
		u64 head = 0, nr_breaks = 0, size = 0;
		u8 expected[16 * KIB];
		size_t front, tail;

		begin_trace(true);
		for (int i = 0; i < 12; i++) {
			u64 old = head, fresh = random() % 4 ? random() % 400 : random() % 3000;

			/* Too small an overlap cannot be told from none. */
			if (fresh % ring > ring - 32 || (fresh >= ring && fresh % ring < 32))
				continue;
			head += fresh;
			if (head > ring)
				put_piece(bytes + head - ring, ring, head % ring);
			else if (fresh)
				put_piece(bytes + old, fresh, old);
			nr_breaks += old && fresh > ring;
			fresh = min(fresh, ring);
			memcpy(expected + size, bytes + head - fresh, fresh);
			size += fresh;
		}
		ASSERT_EQ(read_back(), 0);
		ASSERT_EQ(STREAM->breaks.count, nr_breaks);
		/* Padding that no later piece exposes stays, before a break or at the end. */
		ASSERT_LE(STREAM->bytes.size - size, 7);
		tail = nr_breaks ? STREAM->bytes.size - STREAM->breaks.items[0].offset : 0;
		front = size - tail;
		ASSERT_EQ(memcmp(STREAM->bytes.data, expected, front), 0);
		ASSERT_EQ(memcmp(STREAM->bytes.data + STREAM->bytes.size - tail, expected + front,
				 tail),
			  0);
	}
}

static u64 thread_at(u64 time)
{
	return image_context(&trace.image, &STREAM->info, 0, time).thread->tid;
}

static u64 running_at(u64 time)
{
	return image_last_switch(&trace.image, 0, time, &(u64){ U64_MAX })->tid;
}

TEST(trace_goes_to_its_thread_on_both_sides_of_a_switch)
{
	begin_trace(false);
	PUT(PERF_RECORD_ITRACE_START, 0, PAIR(7), TRAILER(7, 100));
	PUT(PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, TRAILER(7, 200));
	PUT(PERF_RECORD_AUX, 0, 0, 8, 0, TRAILER(7, 210));
	PUT(PERF_RECORD_SWITCH, 0, TRAILER(8, 300));
	PUT(PERF_RECORD_EXIT, 0, PAIR(8), PAIR(8), 400, TRAILER(8, 400));
	put_piece(random_trace(), 8, 0);
	ASSERT_EQ(read_back(), 0);
	EXPECT_EQ(thread_at(90), 7);
	EXPECT_EQ(thread_at(209), 7);
	EXPECT_EQ(thread_at(290), 8);
	EXPECT_EQ(thread_at(UNKNOWN_TIME), 8);
	EXPECT_EQ(running_at(290), 0);
	EXPECT_EQ(running_at(300), 8);
	EXPECT_EQ(running_at(400), 0);
}

TEST(changes_to_the_kernel_hold_from_their_time)
{
	u8 byte;

	begin_trace(false);
	PUT(PERF_RECORD_TEXT_POKE, 0, 0x5000, 0xbbaa00020000, TRAILER(1, 100));
	PUT(PERF_RECORD_TEXT_POKE, 0, 0x5001, 0xccbb00010001, TRAILER(1, 100 * NSEC_PER_SEC));
	PUT(PERF_RECORD_KSYMBOL, 0, 0x6000, (u64)PERF_RECORD_KSYMBOL_TYPE_BPF << 32 | 0x40, 'p',
	    TRAILER(1, 100));
	ASSERT_EQ(read_back(), 0);
	ASSERT_EQ(image_read_at(&trace.image, &trace.image.nothing, 0x5001, NSEC_PER_SEC, &byte, 1),
		  1);
	EXPECT_EQ(byte, 0xbb);
	ASSERT_EQ(image_read(&trace.image, &trace.image.nothing, 0x5001, &byte, 1), 1);
	EXPECT_EQ(byte, 0xcc);
	EXPECT_STREQ(
		place_at(&trace.image, &trace.image.nothing, 0x6010, UNKNOWN_TIME).symbol->name,
		"p");
}

struct tally {
	u64 count, sum, last_time, last_ip;
	bool disordered;
};

static void add_up(void *context, const struct sample *sample)
{
	struct tally *tally = context;
	u64 ip = sample->frames->address;

	tally->disordered |= sample->time < tally->last_time ||
			     (sample->time == tally->last_time && ip < tally->last_ip);
	tally->last_time = sample->time;
	tally->last_ip = ip;
	tally->sum += ip;
	tally->count++;
}

static struct tally visit(void)
{
	struct tally tally = {};

	trace.capture.samples->visit(trace.capture.samples, true, add_up, &tally);
	return tally;
}

#define EXPECT_SAMPLES(n)                                   \
	do {                                                \
		struct tally tally = visit();               \
		EXPECT_EQ(tally.count, (n));                \
		EXPECT_EQ(tally.sum, (n) * ((n)-1ULL) / 2); \
		EXPECT_FALSE(tally.disordered);             \
	} while (0)

TEST(samples_come_in_order_however_they_lie)
{
	for (u64 spread = 1; spread < 100000; spread *= 7) {
		begin();
		for (u64 i = 0; i < 10000; i++)
			put_sample(1 + i + random() % spread, i);
		ASSERT_EQ(read_back(), 0);
		EXPECT_SAMPLES(10000);
	}
}

TEST(perfs_own_count_of_losses_is_not_added_again)
{
	begin();
	PUT(PERF_RECORD_LOST, 0, 0, 5, TRAILER(1, 10));
	PUT(PERF_RECORD_LOST_SAMPLES, 0, 100, TRAILER(1, 20));
	PUT(PERF_RECORD_LOST_SAMPLES, 0, 7, TRAILER(0, 0));
	ASSERT_EQ(read_back(), 0);
	EXPECT_EQ(trace.capture.samples->lost, 107);
}

/* A piped file, with an attr of @attr_size. */
static void begin_piped(u32 attr_size)
{
	u8 attr[256] = {};

	close_indirect(&fd);
	fd = memfd_create("perf.data", 0);
	memset(attr + sizeof(event.attr), 0xff, sizeof(attr) - sizeof(event.attr));
	memcpy(attr, &event.attr, sizeof(event.attr));
	memcpy(attr + offsetof(struct perf_event_attr, size), &attr_size, sizeof(attr_size));
	write_all(fd, PERF_MAGIC "\20\0\0\0\0\0\0", 16);
	write_all(fd, &(struct perf_event_header){ PERF_RECORD_HEADER_ATTR, 0, 8 + attr_size }, 8);
	write_all(fd, attr, attr_size);
}

static size_t make_samples(u64 (*samples)[5], size_t count)
{
	for (u64 i = 0; i < count; i++) {
		memcpy(samples[i], (u64[]){ 0, i, PAIR(1), 1, 0 }, sizeof(*samples));
		memcpy(samples[i],
		       &(struct perf_event_header){ PERF_RECORD_SAMPLE, 0, sizeof(*samples) }, 8);
	}
	return count * sizeof(*samples);
}

TEST(attrs_of_any_size)
{
	u64 samples[3][5];

	for (u32 size = PERF_ATTR_SIZE_VER0; size <= 256; size += 8) {
		begin_piped(size);
		write_all(fd, samples, make_samples(samples, 3));
		ASSERT_EQ(read_back(), 0);
		EXPECT_SAMPLES(3);
	}
}

/* One stream, cut anywhere, with plain records in between. */
static void write_compressed(u32 type, size_t count, size_t step)
{
	__autofree u64(*samples)[5] = xcalloc(count, sizeof(*samples));
	__autofree u8 *packed = xcalloc(count + 100, sizeof(*samples));
	size_t size = ZSTD_compress(packed, (count + 100) * sizeof(*samples), samples,
				    make_samples(samples, count), 1);

	begin_piped(PERF_ATTR_SIZE_VER5);
	for (u64 at = 0, part; (part = min(size - at, step)); at += part) {
		size_t prefix = type == PERF_RECORD_COMPRESSED2 ? 8 : 0;
		size_t padding = prefix ? -part % 8 : 0;

		write_all(fd, &(struct perf_event_header){ type, 0, 8 + prefix + part + padding },
			  8);
		write_all(fd, &part, prefix);
		write_all(fd, packed + at, part);
		write_all(fd, "padding", padding);
		write_all(fd, &(struct perf_event_header){ PERF_RECORD_FINISHED_ROUND, 0, 8 }, 8);
	}
}

TEST(both_kinds_of_compressed_record)
{
	const u32 types[] = { PERF_RECORD_COMPRESSED, PERF_RECORD_COMPRESSED2 };

	for (size_t i = 0; i < 4; i++) {
		write_compressed(types[i % 2], 30000, i < 2 ? 101 : 60000);
		ASSERT_EQ(read_back(), 0);
		EXPECT_FALSE(trace.capture.damaged);
		EXPECT_SAMPLES(30000);
	}
}

TEST(a_file_is_valid_after_every_flush)
{
	struct perf_writer *unfinished;

	begin();
	unfinished = writer;
	for (u64 i = 0; i < 5; i++) {
		writer = unfinished;
		put_sample(1, i);
		perf_writer_flush(writer);
		put_sample(1, 0);
		writer = NULL;
		ASSERT_EQ(read_back(), 0);
		EXPECT_FALSE(trace.capture.damaged);
		EXPECT_EQ(trace.capture.samples->count, 2 * i + 1);
	}
	perf_writer_finish(unfinished);
}

TEST(a_full_disk_keeps_every_whole_record)
{
	const u64 sample_size = 40, count = 20;
	struct rlimit limit;

	signal(SIGXFSZ, SIG_IGN);
	getrlimit(RLIMIT_FSIZE, &limit);
	freopen("/dev/null", "w", stderr);
	for (u64 room = 0; room < (count + 2) * sample_size; room += 13) {
		int error;

		begin();
		setrlimit(RLIMIT_FSIZE,
			  &(struct rlimit){ lseek(fd, 0, SEEK_CUR) + room, limit.rlim_max });
		for (u64 i = 0; i < count; i++)
			put_sample(1, i);
		error = perf_writer_finish(writer);
		writer = NULL;
		setrlimit(RLIMIT_FSIZE, &limit);
		EXPECT_EQ(error, -1);
		ASSERT_EQ(read_back(), 0);
		EXPECT_FALSE(trace.capture.damaged);
		EXPECT_SAMPLES(min(room / sample_size, count));
	}
}

/* Under the sanitizers, this is a short and repeatable run of the fuzzer. */
TEST(no_damage_is_fatal_or_changes_the_count_between_walks)
{
	size_t nr_noticed = 0;

	freopen("/dev/null", "w", stderr);
	for (int seed = 0; seed < 1500; seed++) {
		off_t size;

		srandom(seed);
		if (seed % 4) {
			begin_trace(seed & 1);
			perf_write_comm(writer, &(struct perf_sample){ .pid = 1, .tid = 1 }, "name",
					true);
			perf_write_mmap(writer, &(struct perf_sample){ .pid = 1, .tid = 1 },
					&(struct perf_mapping){ 0, 4096, 0, "/none",
								"00112233445566778899" });
			PUT(PERF_RECORD_AUX, 0, 0, 21, 0, TRAILER(1, 1));
			put_piece((const u8 *)"twenty-one odd bytes", 21, 0);
			put_piece((const u8 *)"twenty-one odd bytes", 21, 21);
			put_sample(5, 5);
			perf_add_host(writer);
			perf_writer_finish(writer);
			writer = NULL;
		} else {
			write_compressed(PERF_RECORD_COMPRESSED2, 20, 50);
		}
		size = lseek(fd, 0, SEEK_END);
		for (int i = 0; i < 4; i++)
			pwrite(fd, &(u8){ random() % 2 ? random() : -(random() % 2) }, 1,
			       random() % size);
		if (seed % 10 == 0)
			ftruncate(fd, random() % size);
		if (read_back()) {
			nr_noticed++;
			continue;
		}
		nr_noticed += trace.capture.damaged;
		ASSERT_EQ(visit().count, trace.capture.samples->count);
	}
	EXPECT_GT(nr_noticed, 300);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN

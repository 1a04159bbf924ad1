// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The reader of perf's rings, against a stand-in for the kernel that writes into shared memory. */
#include <sys/mman.h>

#include "harness.h"

#include "lib/format/perf/format.h"
#include "record/perf/pmu.h"
#include "record/perf/rings.h"

#define SIZE	  ((u64)getpagesize())
#define MAX_WORDS 40

struct kernel {
	int fd;
	struct perf_event_mmap_page *control;
	u8 *data;
	u8 *aux;
};

static struct kernel new_ring(struct perf_ring *ring, bool overwrite)
{
	struct kernel kernel = { .fd = memfd_create("ring", 0) };

	if (ftruncate(kernel.fd, 3 * SIZE) || perf_ring_map(ring, kernel.fd, SIZE, overwrite))
		abort();
	kernel.control = mmap(NULL, 3 * SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, kernel.fd, 0);
	kernel.data = (u8 *)kernel.control + SIZE;
	kernel.aux = kernel.data + SIZE;
	return kernel;
}

/* Every word after the header is @value, and so is the record's time, wherever that is. */
static void put_record(struct kernel *kernel, u64 at, u32 type, size_t words, u64 value)
{
	struct perf_event_header header = { .type = type, .size = words * sizeof(u64) };

	memcpy(kernel->data + at % SIZE, &header, sizeof(header));
	for (size_t i = 1; i < words; i++)
		memcpy(kernel->data + (at + i * sizeof(u64)) % SIZE, &value, sizeof(value));
}

static bool append(struct kernel *kernel, u32 type, size_t words, u64 value)
{
	struct perf_event_mmap_page *control = kernel->control;

	if (control->data_head + words * sizeof(u64) - control->data_tail >= SIZE)
		return false;
	put_record(kernel, control->data_head, type, words, value);
	control->data_head += words * sizeof(u64);
	return true;
}

static void prepend(struct kernel *kernel, size_t words, u64 value)
{
	kernel->control->data_head -= words * sizeof(u64);
	put_record(kernel, kernel->control->data_head, PERF_RECORD_SAMPLE, words, value);
}

/* U64_MAX if the words differ. */
static u64 value_of(const struct perf_event_header *record)
{
	const u64 *words = (const u64 *)record;

	for (size_t i = 2; i < record->size / sizeof(u64); i++)
		if (words[i] != words[1])
			return U64_MAX;
	return words[1];
}

static size_t some_words(void)
{
	return 2 + random() % (MAX_WORDS - 1);
}

/* NOLINTBEGIN(bugprone-suspicious-semicolon): EXPECT ends in a loop with an optional body */
TEST(records_wrap_and_positions_pass_32_bits)
{
	struct perf_ring ring;
	struct kernel kernel = new_ring(&ring, false);
	u64 written = 0, read = 0, copies = 0;

	srandom(1);
	ring.position = (1ULL << 32) - 10 * SIZE;
	kernel.control->data_head = kernel.control->data_tail = ring.position;
	for (int round = 0; round < 1000; round++) {
		for (int i = random() % 40; i--;)
			written += append(&kernel, PERF_RECORD_SAMPLE, some_words(), written);
		perf_ring_refresh(&ring);
		for (const struct perf_event_header *record; (record = perf_ring_peek(&ring));) {
			bool is_copy = (u8 *)record != ring.data + ring.position % SIZE;

			/* Whatever room has been given back is used at once. */
			while (append(&kernel, PERF_RECORD_SAMPLE, some_words(), written))
				written++;
			ASSERT_EQ(read++, value_of(record));
			ASSERT_EQ(ring.position % SIZE + record->size > SIZE, is_copy);
			copies += is_copy;
			perf_ring_advance(&ring);
		}
		perf_ring_release(&ring);
		ASSERT_EQ(ring.head, kernel.control->data_tail);
	}
	EXPECT_GT(copies, 500);
	EXPECT_GT(kernel.control->data_tail, 1ULL << 32);
	perf_ring_unmap(&ring);
}

TEST(an_overwritten_ring_gives_each_surviving_record_once)
{
	struct perf_ring ring;
	struct kernel kernel = new_ring(&ring, true);
	u64 written = 0;

	srandom(2);
	for (int round = 0; round < 1000; round++) {
		size_t count = random() % 60, sizes[60];
		u64 next = written + count, room = SIZE;

		for (size_t i = 0; i < count; i++) {
			sizes[i] = some_words() * sizeof(u64);
			prepend(&kernel, sizes[i] / sizeof(u64), written++);
		}
		for (size_t i = count; i-- && sizes[i] <= room; next--)
			room -= sizes[i];
		perf_ring_refresh(&ring);
		for (; perf_ring_peek(&ring); perf_ring_advance(&ring))
			ASSERT_EQ(next++, value_of(perf_ring_peek(&ring)));
		perf_ring_release(&ring);
		ASSERT_EQ(written, next);
	}
	perf_ring_unmap(&ring);
}

TEST(aux_data_wraps)
{
	struct perf_ring ring;
	struct kernel kernel = new_ring(&ring, false);
	struct perf_aux_data data;

	ASSERT_EQ(0, perf_ring_map_aux(&ring, SIZE, false));
	kernel.aux[SIZE - 10] = 1;
	kernel.aux[0] = 2;
	kernel.control->aux_tail = (5ULL << 32) - 10;
	kernel.control->aux_head = (5ULL << 32) + 30;
	data = perf_ring_peek_aux(&ring);
	EXPECT_EQ((5ULL << 32) - 10, data.position);
	EXPECT_EQ(10, data.sizes[0]);
	EXPECT_EQ(30, data.sizes[1]);
	EXPECT_EQ(1, *data.parts[0]);
	EXPECT_EQ(2, *data.parts[1]);
	perf_ring_release_aux(&ring, &data);
	EXPECT_EQ(kernel.control->aux_head, kernel.control->aux_tail);
	perf_ring_unmap(&ring);
}

TEST(overwritten_aux_data_has_wrapped_if_its_end_is_used)
{
	struct perf_ring ring;
	struct kernel kernel = new_ring(&ring, false);
	struct perf_aux_data data;

	ASSERT_EQ(0, perf_ring_map_aux(&ring, SIZE, true));
	memset(kernel.aux, 1, 100);
	kernel.control->aux_head = 100;
	data = perf_ring_peek_aux(&ring);
	EXPECT_EQ(100, data.sizes[0]);
	EXPECT_EQ(0, data.sizes[1]);

	kernel.aux[SIZE - 20] = 1;
	data = perf_ring_peek_aux(&ring);
	EXPECT_EQ(ring.aux + 100, data.parts[0]);
	EXPECT_EQ(SIZE - 100, data.sizes[0]);
	EXPECT_EQ(100, data.sizes[1]);
	perf_ring_unmap(&ring);
}

struct machine {
	struct perf_rings rings;
	struct kernel cpus[4];
	u64 now;
	u64 expected;
	bool floods;
};

static void new_machine(struct machine *machine)
{
	*machine = (struct machine){ .rings.model.sample_type = PERF_SAMPLE_TIME };
	for (size_t cpu = 0; cpu < ARRAY_SIZE(machine->cpus); cpu++)
		machine->cpus[cpu] = new_ring(&vec_push(&machine->rings.sources)->ring, false);
}

static void happen(struct machine *machine, size_t cpu)
{
	u32 type = random() % 2 ? PERF_RECORD_SAMPLE : PERF_RECORD_COMM;

	machine->now += append(&machine->cpus[cpu], type, some_words(), machine->now);
}

static void expect_next(void *context, const struct perf_source *source,
			const struct perf_event_header *record)
{
	struct machine *machine = context;

	if (value_of(record) != machine->expected++)
		abort();
	if (machine->floods)
		happen(machine, 0);
}

TEST(a_drain_is_in_time_order_and_a_busy_ring_cannot_prolong_it)
{
	struct machine machine;

	srandom(3);
	new_machine(&machine);
	for (int round = 0; round < 1000; round++) {
		u64 due;

		for (int i = random() % 50; i--;)
			happen(&machine, random() % ARRAY_SIZE(machine.cpus));
		due = machine.now;
		machine.floods = round % 2;
		perf_rings_drain(&machine.rings, expect_next, &machine);
		ASSERT_EQ(due, machine.expected);
	}
	perf_rings_close(&machine.rings);
}

static void ignore(void *context, const struct perf_source *source,
		   const struct perf_event_header *record)
{
}

TEST(losses_and_throttling_are_counted)
{
	struct machine machine;

	new_machine(&machine);
	append(&machine.cpus[0], PERF_RECORD_LOST, 4, 7);
	append(&machine.cpus[3], PERF_RECORD_LOST, 4, 1ULL << 32);
	append(&machine.cpus[1], PERF_RECORD_THROTTLE, 5, 9);
	append(&machine.cpus[1], PERF_RECORD_UNTHROTTLE, 5, 10);
	perf_rings_drain(&machine.rings, ignore, NULL);
	EXPECT_EQ((1ULL << 32) + 7, perf_rings_lost(&machine.rings));
	EXPECT_EQ(1, machine.rings.throttles);
	perf_rings_close(&machine.rings);
}

/* AMD's event numbers have twelve bits, in two places. */
TEST(a_setting_is_spread_over_its_bits)
{
	struct perf_event_attr attr = { .config = 0xffff };

	EXPECT_TRUE(perf_pmu_place("config:0-7,32-35", 0x28f, &attr));
	EXPECT_EQ(0x20000ff8fULL, attr.config);
	EXPECT_TRUE(perf_pmu_place("config1:63", 1, &attr));
	EXPECT_EQ(1ULL << 63, attr.config1);
	EXPECT_FALSE(perf_pmu_place("config:0-7,32-35", 0x1000, &attr));
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Seeded properties of the reader of console logs. */
#include <string.h>

#include "lib/format/crash/console.h"

#include "kselftest_harness.h"
#include "pick.h"

/* NOLINTBEGIN(bugprone-suspicious-semicolon): EXPECT ends in a loop with an optional body */

#define ROUNDS	  400
#define NR_CPUS	  3
#define MAX_LINES 30
#define LINE	  SIMPLE_PT_LOG_LINE_BYTES

struct traced_cpu {
	u64 start;
	size_t size;
	u8 bytes[MAX_LINES * LINE];
	bool harmed[MAX_LINES];
};

struct log {
	FILE *file;
	bool harmful; /* may lose and change lines */
	struct traced_cpu cpus[NR_CPUS];
};

static u32 crc_by_bits(const char *text)
{
	u32 crc = ~0U;

	for (size_t bit = 0; bit < 8 * strlen(text); bit++)
		crc = crc << 1 ^
		      ((crc >> 31 ^ text[bit / 8] >> (7 - bit % 8)) & 1 ? 0x04c11db7 : 0);
	return crc;
}

static void end_line(char *line, const u8 *bytes, size_t size)
{
	char *at = line + strlen(line);

	for (size_t bit = 0; bit < 8 * size; bit += 6) {
		int pair = bytes[bit / 8] << 8 | (bit / 8 + 1 < size ? bytes[bit / 8 + 1] : 0);
		int digit = pair >> (10 - bit % 8) & 63;

		*at++ = digit < 26 ? 'A' + digit :
			digit < 52 ? 'a' + digit - 26 :
			digit < 62 ? '0' + digit - 52 :
				     "+/"[digit - 62];
	}
	at = stpcpy(at, &"=="[(size + 2) % 3]);
	sprintf(at, "<%08x>", crc_by_bits(line));
}

/* As consoles, loggers and terminals leave a line. None of this harms it. */
static void save_line(struct log *log, const char *line)
{
	static const char *const before[] = {
		"",	   "[   12.345678] ",	   "<6>[ 1.5][  T12] ",
		"\033[0m", "Jan  1 host kernel: ", "usb 1-1: <new> PT\n"
	};
	static const char *const after[] = { "\n", "\r\n", "\r", " \t\n\n", "", "\r\r\n" };
	int fold = pick(4) ? 0 : pick(strlen(line));

	fprintf(log->file, "%s%.*s", before[pick(ARRAY_SIZE(before))], fold, line);
	if (fold)
		fwrite("\r\n", 1, 2 + pick(2), log->file);
	fprintf(log->file, "%s%s", line + fold, after[pick(ARRAY_SIZE(after))]);
}

static bool harm(struct log *log, char *line)
{
	size_t at = pick(strlen(line));

	if (!log->harmful || pick(5))
		return false;
	if (pick(2))
		line[at] = line[at] == 'x' ? 'y' : 'x';
	else
		sprintf(line + at, "another message");
	return true;
}

static void write_cpu(struct log *log, u64 dump, u64 number)
{
	struct traced_cpu *cpu = &log->cpus[number];
	struct {
		struct simple_pt_log_info info;
		u64 of_a_later_release;
		struct simple_pt_caps caps;
	} about;
	bool keeps_start = pick(2);
	char line[1024];

	*cpu = (struct traced_cpu){ pick(BIT(40)), pick(sizeof(cpu->bytes)) };
	for (size_t i = 0; i < cpu->size; i++)
		cpu->bytes[i] = pick(256);
	memset(&about, 0, sizeof(about));
	about.info.size = offsetof(typeof(about), caps);
	about.caps.size = sizeof(about.caps);
	about.caps.model = 50 + number;
	about.info.start = cpu->start;
	about.info.end = cpu->start + cpu->size;

	sprintf(line, "PT DUMP START OFF %llx CPU %llu ID %06llx INFO ", cpu->start, number, dump);
	end_line(line, (u8 *)&about, sizeof(about));
	if (keeps_start || !harm(log, line))
		save_line(log, line);
	for (size_t at = 0; at < cpu->size; at += LINE) {
		sprintf(line, "<pt %06llx %llu %llx>", dump, number, cpu->start + at);
		end_line(line, cpu->bytes + at, min(cpu->size - at, (size_t)LINE));
		cpu->harmed[at / LINE] = harm(log, line);
		for (int copies = 1 + !pick(10); copies; copies--)
			save_line(log, line);
	}
	sprintf(line, "PT DUMP END %llx CPU %llu ID %06llx INFO ", about.info.end, number, dump);
	end_line(line, (u8 *)&about, sizeof(about));
	if (!keeps_start || !harm(log, line))
		save_line(log, line);
}

/* Each intact line is there, and each run of others is one break of its size, at its place. */
static bool matches(const struct traced_cpu *cpu, const struct stream *stream)
{
	size_t offset = 0, breaks = 0, lost = 0;

	for (size_t at = 0; at < cpu->size; at += LINE) {
		size_t size = min(cpu->size - at, (size_t)LINE);
		const struct stream_break *gap;

		if (!cpu->harmed[at / LINE]) {
			if (offset + size > stream->bytes.size ||
			    memcmp(stream->bytes.data + offset, cpu->bytes + at, size) != 0)
				return false;
			offset += size;
			continue;
		}
		lost += size;
		if (at + size < cpu->size && cpu->harmed[at / LINE + 1])
			continue;
		gap = breaks < stream->breaks.count ? &stream->breaks.items[breaks++] : NULL;
		if (!gap || gap->offset != offset || gap->lost != lost)
			return false;
		lost = 0;
	}
	return offset == stream->bytes.size && breaks == stream->breaks.count;
}

static void check_logs(struct __test_metadata *_metadata, bool harmful)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct log log = { tmpfile(), harmful };
		size_t nr_dumps = 1 + pick(3);
		struct console console;
		struct capture capture;

		fputs(pick(2) ? "\xef\xbb\xbf" : "", log.file);
		for (size_t i = 0; i < nr_dumps * NR_CPUS; i++)
			write_cpu(&log, 0xabc000 - i / NR_CPUS, (i + round) % NR_CPUS);
		rewind(log.file);
		capture_init(&capture);
		ASSERT_EQ(0, console_read(&console, log.file, "log"));
		ASSERT_EQ(nr_dumps, console.dumps.count);
		EXPECT_TRUE(harmful || !console.nr_damaged);
		ASSERT_TRUE(capture_add_dump(&capture, *vec_last(&console.dumps), "log"));
		ASSERT_EQ(NR_CPUS, capture.streams.count);
		for (int cpu = 0; cpu < NR_CPUS; cpu++) {
			ASSERT_EQ(50 + cpu, capture.streams.items[cpu].info.pt.model);
			ASSERT_TRUE(matches(&log.cpus[cpu], &capture.streams.items[cpu]));
		}
		capture_free(&capture);
		console_free(&console);
		fclose(log.file);
	}
}

TEST(the_way_of_saving_makes_no_difference)
{
	check_logs(_metadata, false);
}

TEST(a_harmed_line_is_a_gap_of_its_size)
{
	check_logs(_metadata, true);
}

TEST(a_module_is_read_whole_or_not_at_all)
{
	for (int round = 0; round < ROUNDS; round++) {
		u64 index = pick(2ULL * SIMPLE_PT_LOG_MAX_MODULES), length = 1 + pick(MIB);
		u64 address = 0xffffffffc0000000 + pick(MIB);
		struct log log = { tmpfile(), true };
		struct console console;
		char line[1024];
		bool is_good;

		sprintf(line, "PT DUMP MODULE abc000 %llx %llx %llx 01ef my_driver", index, address,
			length);
		sprintf(line + strlen(line), "<%08x>", crc_by_bits(line));
		is_good = !harm(&log, line) && index < SIMPLE_PT_LOG_MAX_MODULES;
		save_line(&log, line);
		rewind(log.file);
		ASSERT_EQ(0, console_read(&console, log.file, "log"));
		ASSERT_EQ(is_good, console.dumps.count);
		vec_for_each(dump, &console.dumps) {
			const struct changed_module *module = &(*dump)->modules.items[index];

			EXPECT_TRUE(module->facts.text == address &&
				    module->facts.text_size == length);
			EXPECT_STREQ("01ef", module->build_id);
			EXPECT_STREQ("my_driver", module->facts.name);
		}
		console_free(&console);
		fclose(log.file);
	}
}

TEST_HARNESS_MAIN

/* NOLINTEND(bugprone-suspicious-semicolon) */

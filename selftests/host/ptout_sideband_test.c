// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Seeded properties of the parser of simple-pt's sideband. */
#include <string.h>

#include "lib/format/ptout/sideband.h"

#include "kselftest_harness.h"
#include "pick.h"

/* NOLINTBEGIN(bugprone-suspicious-semicolon): EXPECT ends in a loop with an optional body */

#define ROUNDS	  20000
#define LINE_SIZE 256

/* Writes a random mapping with the conversions of sptsideband.py. */
static struct sideband_event random_line(char *line)
{
	static const char *const paths[] = { "/bin/ls", "/opt/a b/12 34.so", "/x\ty", "add-on",
					     "./1000",	"/\xc3\xa9#1" };
	struct sideband_event event = {
		.time = pick(2) * (1 + pick(BIT(40))) * 1000,
		.pid = pick(BIT(22)),
		.page_table = pick(BIT(40)) << 12,
		.address = pick(BIT(35)) << 12,
		.offset = pick(BIT(pick(20))) << 12,
		.length = pick(4) ? (1 + pick(BIT(pick(20)))) << 12 : 0,
		.path = paths[pick(ARRAY_SIZE(paths))],
	};

	if (event.time)
		line += sprintf(line, "%llu.%06llu", event.time / NSEC_PER_SEC,
				event.time % NSEC_PER_SEC / 1000);
	else
		line = stpcpy(line, "0.0");
	line += sprintf(line, " %llu %llx %llx", event.pid, event.page_table, event.address);
	line += sprintf(line, event.time ? " %llu" : " %08llx", event.offset);
	if (event.length)
		line += sprintf(line, event.time ? " %llx" : " %llu ", event.length);
	sprintf(line, "\t%s", event.path);
	return event;
}

static bool same_numbers(const struct sideband_event *a, const struct sideband_event *b)
{
	return a->time == b->time && a->pid == b->pid && a->page_table == b->page_table &&
	       a->address == b->address && a->offset == b->offset && a->length == b->length;
}

TEST(every_line_reads_back)
{
	__cleanup(ptout_sideband_free) struct ptout_sideband sideband = {};

	for (size_t i = 0; i < ROUNDS; i++) {
		char line[LINE_SIZE];
		struct sideband_event wrote = random_line(line), *read;

		ASSERT_FALSE(ptout_parse_line(&sideband, line));
		read = vec_last(&sideband.mappings);
		ASSERT_TRUE(read == &sideband.mappings.items[i] && same_numbers(&wrote, read));
		ASSERT_STREQ(wrote.path, read->path);
	}
}

TEST(a_mangled_line_is_refused_or_whole)
{
	static const char noise[] = " \t.-x0f9g/\xff";
	__cleanup(ptout_sideband_free) struct ptout_sideband sideband = {};
	size_t refused = 0;

	for (size_t i = 0; i < ROUNDS; i++) {
		__autofree char *exact = NULL;
		char line[LINE_SIZE];

		random_line(line);
		for (u64 edits = 1 + pick(3); edits && line[0]; edits--)
			line[pick(strlen(line))] = noise[pick(sizeof(noise))];
		/* Without room to spare, so that ASan sees any read past the end. */
		exact = xstrdup(line);
		sideband.mappings.count = 0;
		if (ptout_parse_line(&sideband, exact)) {
			ASSERT_EQ(0, sideband.mappings.count);
			refused++;
			continue;
		}
		ASSERT_EQ(1, sideband.mappings.count);
		ASSERT_NE('\0', sideband.mappings.items->path[0]);
	}
	ASSERT_GT(refused, ROUNDS / 4);
	ASSERT_LT(refused, ROUNDS);
}

static bool takes(struct ptout_sideband *sideband, const char *text)
{
	__autofree char *line = xstrdup(text);

	return !ptout_parse_line(sideband, line);
}

TEST(meta_keys)
{
	struct ptout_sideband sideband = {};
	const struct pt_settings *settings = &sideband.settings;

	ASSERT_TRUE(takes(&sideband, "meta family 6") && takes(&sideband, "meta model 94") &&
		    takes(&sideband, "meta stepping 3") && takes(&sideband, "meta nom_freq 34") &&
		    takes(&sideband, "meta tsc_ratio 2 284") &&
		    takes(&sideband, "meta mtc_freq 10"));
	ASSERT_FALSE(takes(&sideband, "meta mtc_freq 17") || takes(&sideband, "meta model") ||
		     takes(&sideband, "meta tsc_ratio 5") || takes(&sideband, "meta family 256"));
	EXPECT_EQ(6, settings->family);
	EXPECT_EQ(94, settings->model);
	EXPECT_EQ(3, settings->stepping);
	EXPECT_EQ(34, settings->nom_freq);
	EXPECT_EQ(2, settings->tsc_ratio_eax);
	EXPECT_EQ(284, settings->tsc_ratio_ebx);
	EXPECT_EQ(9, settings->mtc_freq);
	ASSERT_TRUE(takes(&sideband, "meta mtc_freq 0") && takes(&sideband, "meta colour blue"));
	EXPECT_EQ(-1, settings->mtc_freq);
	EXPECT_EQ(1, sideband.unknown_keys);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN

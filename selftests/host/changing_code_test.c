// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Seeded properties of overlays, against a plain array of memory, and of the JIT files' parsers. */
#include <string.h>

#include "lib/capture/jitdump.h"
#include "lib/image/overlay.h"

#include "kselftest_harness.h"

/* NOLINTBEGIN(bugprone-suspicious-semicolon): EXPECT ends in a loop with an optional body */

#define SIZE	 64
#define NR_TIMES 24
#define ROUNDS	 300

static u64 pick(u64 limit)
{
	static unsigned int seed = 1;

	return rand_r(&seed) % limit;
}

/* Memory at each time. At each, either new code is placed or a few bytes are patched. */
struct story {
	u8 memory[NR_TIMES][SIZE];
	u8 copy[SIZE]; /* of the first code, made at some time */
	struct overlay overlay;
};

static void tell(struct story *story, bool with_placements)
{
	for (u64 time = 0; time < NR_TIMES; time++) {
		u64 start = time ? pick(SIZE - 8) : 0, size = time ? 1 + pick(8) : SIZE;
		u8 *now = story->memory[time], *before = story->memory[time - !!time];

		memmove(now, before, SIZE);
		for (u64 i = 0; i < size; i++)
			now[start + i] = pick(256);
		if (time && with_placements && pick(2))
			overlay_place(&story->overlay,
				      (struct mapping){ start, start + size, .path = (char *)now },
				      time);
		else if (time)
			overlay_patch(&story->overlay, start, before + start, now + start, size,
				      time);
	}
	memcpy(story->copy, story->memory[with_placements ? 0 : pick(NR_TIMES)], SIZE);
	overlay_place(&story->overlay, (struct mapping){ 0, SIZE, .path = (char *)story->copy }, 0);
	overlay_finish(&story->overlay, &(u64){ 0 });
}

/* The mapping's path stands in for its file. */
static u8 byte_at(const struct overlay *overlay, u64 address, u64 time, struct period *period)
{
	u8 byte = overlay_find(overlay, address, time, period)->path[address];

	overlay_apply_patches(overlay, address, &byte, 1, time, period);
	return byte;
}

TEST(an_overlay_gives_each_byte_as_it_was)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct story story = {};

		tell(&story, round % 2);
		for (u64 i = 0; i < NR_TIMES * SIZE; i++) {
			u64 time = i / SIZE, address = i % SIZE;
			struct period period;
			u8 byte = byte_at(&story.overlay, address, time, &period);

			ASSERT_EQ(story.memory[time][address], byte);
			ASSERT_EQ(story.memory[period.from][address], byte);
			ASSERT_EQ(story.memory[min(period.until, (u64)NR_TIMES) - 1][address],
				  byte);
			if (overlay_steady_size(&story.overlay, address))
				ASSERT_EQ(story.copy[address], byte);
		}
		overlay_free(&story.overlay);
	}
}

/* Versions of one function in part of the memory, each with one byte changed. */
TEST(only_bytes_that_differ_between_versions_are_changing)
{
	for (int round = 0; round < ROUNDS; round++) {
		u8 memory[4][SIZE] = {};
		struct code_file file = { .bytes = { .data = *memory, .size = sizeof(memory) } };
		struct mapping versions[ARRAY_SIZE(memory)];
		struct overlay overlay = {};
		size_t nr_steady = 0;

		for (size_t i = 0; i < ARRAY_SIZE(memory); i++) {
			u64 start = pick(SIZE / 4);

			memory[i][pick(SIZE)] = 1;
			versions[i] =
				(struct mapping){ start, SIZE - pick(SIZE / 4), i * SIZE + start,
						  .file = &file, .origin = &file };
			overlay_place(&overlay, versions[i], i + 1);
		}
		overlay_finish(&overlay, &(u64){ MIB });
		for (u64 address = 0; address < SIZE; address++) {
			u32 values = 0, count = 0;

			if (!overlay_steady_size(&overlay, address))
				continue;
			for (size_t i = 0; i < ARRAY_SIZE(memory); i++) {
				if (address < versions[i].start || address >= versions[i].end)
					continue;
				values |= BIT(memory[i][address]);
				count++;
			}
			ASSERT_NE(3U, values);
			nr_steady += count > 1;
		}
		EXPECT_LT(0U, nr_steady);
		overlay_free(&overlay);
	}
}

/* A header, a record of another kind, a load of "f" with two bytes, and its move. */
/* clang-format off */
static const u32 dump[] = {
	0x4a695444, 1, 40, 62, 0, 7, 0, 0, 0, 0,
	2, 20, 0, 0, 0,
	0, 60, 100, 0, 7, 7, 0x5000, 0, 0x5000, 0, 2, 0, 9, 0, 0xc3900066,
	1, 64, 200, 0, 7, 7, 0x6000, 0, 0x5000, 0, 0x6000, 0, 2, 0, 9, 0,
};
/* clang-format on */

TEST(a_jitdump_that_is_cut_or_changed_stays_in_bounds)
{
	for (int round = 0; round < 20 * ROUNDS; round++) {
		size_t size = round % 2 ? pick(sizeof(dump)) : sizeof(dump);
		__autofree u8 *bytes = xmemdup(dump, size, size);
		struct jit_functions functions = {};

		if (round && size)
			bytes[pick(size)] = pick(2) ? pick(256) : pick(8);
		jitdump_parse(&functions, bytes, size);
		if (!round)
			ASSERT_EQ(2U, functions.list.count);
		vec_for_each(function, &functions.list) {
			ASSERT_LE(function->offset, size);
			ASSERT_LE(function->size, size - function->offset);
			if (function->name)
				ASSERT_LT(function->name + strlen(function->name),
					  (char *)bytes + size);
		}
		vec_free(&functions.list);
	}
}

TEST(a_map_names_the_same_however_it_was_saved)
{
	static const char *const texts[] = {
		"5000 2 first one\n5000 2 second\nnonsense\n7a00 1f third\n",
		"\xef\xbb\xbf"
		"0x5000  0x2\tfirst one \r\n\r\n5000 2 second\r\n5000\r\n7A00 1F third",
	};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		__autofree char *text = xstrdup(texts[i]);
		struct jit_functions functions = {};
		const struct jit_function *list;

		ASSERT_EQ(NULL, jitdump_parse(&functions, (const u8 *)dump, sizeof(dump)));
		EXPECT_EQ(1U, perf_map_parse(&functions, &(struct lines){ .rest = text }));
		list = functions.list.items;
		ASSERT_EQ(4U, functions.list.count);
		EXPECT_STREQ("first one", list[0].name);
		EXPECT_EQ(0x90, ((const u8 *)dump)[list[1].offset]);
		EXPECT_EQ(0x6000U, list[1].address);
		EXPECT_EQ(0U, list[2].offset);
		EXPECT_STREQ("third", list[3].name);
		EXPECT_EQ(0x7a1fU, list[3].address + list[3].size);
		vec_free(&functions.list);
	}
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN

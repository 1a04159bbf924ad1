// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Whatever bytes a table of lines has, a search in what is read from it gives a true answer. */
#include "harness.h"

#include "lib/image/dwarf-units.h"
#include "lib/image/go-table.h"

/* NOLINTBEGIN(bugprone-suspicious-semicolon): EXPECT ends in a loop with an optional body */

#define NR_SEEDS     2000
#define NR_ADDRESSES 256
#define TABLE_SIZE   128

/* Mostly small, so that offsets lead somewhere. The caller frees them. */
static u8 *random_bytes(unsigned int *seed, size_t size, int percent_zero)
{
	u8 *bytes = xcalloc(size, 1);

	for (size_t i = 0; i < size; i++)
		if (rand_r(seed) % 100 >= percent_zero)
			bytes[i] = rand_r(seed) % (rand_r(seed) % 4 ? 12 : 256);
	return bytes;
}

/* Returns how many addresses have a row, or -1 if one has a wrong row or endless callers. */
static int check_unit(const struct source_unit *unit)
{
	int count = 0;

	for (u64 address = 0; address < NR_ADDRESSES; address++) {
		const struct source_scope *scope = source_unit_scope(unit, address);
		const struct line_row *row = source_unit_row(unit, address);

		if (row &&
		    (row->ends_sequence || row->address > address || row[1].address <= address))
			return -1;
		if (scope && scope->caller > (size_t)(scope - unit->scopes.items))
			return -1;
		count += !!row;
	}
	return count;
}

TEST(highest_value_stays_in_a_map)
{
	for (unsigned int round = 0; round < NR_SEEDS; round++) {
		size_t expected[NR_ADDRESSES] = {};
		struct address_map map = {};
		unsigned int seed = round;

		for (int left = rand_r(&seed) % 12; left; left--) {
			u64 start = rand_r(&seed) % 40, end = start + rand_r(&seed) % 20;
			size_t value = 1 + rand_r(&seed) % 6;

			address_map_add(&map, start, end, value);
			for (; start < end; start++)
				expected[start] = max(expected[start], value);
		}
		address_map_sort(&map);
		for (u64 address = 0; address < NR_ADDRESSES; address++) {
			const struct map_range *range = address_map_find(&map, address);

			ASSERT_EQ(expected[address], range ? range->value : 0);
		}
		vec_free(&map.ranges);
	}
}

TEST(random_line_programs)
{
	/* Of version 3, with the usual constants. */
	static const u8 header[] = { TABLE_SIZE, 0, 0, 0, 3, 0, 5, 0, 0, 0, 1, 1, 0xfb, 14, 13 };
	struct address_map code = {};
	int found = 0;

	address_map_add(&code, 1, NR_ADDRESSES, 0);
	for (unsigned int round = 0; round < NR_SEEDS; round++) {
		unsigned int seed = round;
		__autofree u8 *table = random_bytes(&seed, TABLE_SIZE, 5);
		struct source_unit unit = {};

		memcpy(table, header, round % 2 ? sizeof(header) : round % sizeof(header));
		line_program_run((struct byte_cursor){ table, TABLE_SIZE }, NULL, &code, &unit);
		source_unit_sort(&unit);
		ASSERT_LE(0, check_unit(&unit));
		found += check_unit(&unit);
		source_unit_free(&unit);
	}
	EXPECT_LT(NR_SEEDS, found);
	vec_free(&code.ranges);
}

TEST(random_tables_of_go)
{
	int found = 0, inlined = 0;

	for (unsigned int round = 0; round < NR_SEEDS; round++) {
		unsigned int seed = round;
		__autofree u8 *values = random_bytes(&seed, TABLE_SIZE, 5);
		__autofree u8 *words = random_bytes(&seed, TABLE_SIZE, 5);
		struct byte_cursor numbers = { words, TABLE_SIZE }, bytes = { values, TABLE_SIZE };
		struct go_table table = { 1,	   0,	  1,	 round % 2, bytes,
					  numbers, bytes, bytes, numbers,   numbers };
		struct source_unit unit = {};

		for (size_t i = 0; i < TABLE_SIZE; i++)
			words[i] = i % 4 && (i / 4 < 12 || i / 4 > 13) ? 0 : words[i];
		/* The function's record is at 12, and its code ends at 200. */
		words[4] = 12;
		words[8] = 200;
		go_table_read(&table, 0, &unit);
		ASSERT_LE(0, check_unit(&unit));
		found += check_unit(&unit);
		inlined += unit.scopes.count > 1;
		source_unit_free(&unit);
	}
	EXPECT_LT(NR_SEEDS, found);
	EXPECT_LT(10, inlined);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The table of common instructions against Zydis, for every opcode and every ModRM byte. */
#include "harness.h"

#include "lib/isa/x86/x86.h"

/* With one byte fewer the table is not used, and no instruction of it is that long. */
static struct instruction ask_zydis(const u8 *bytes)
{
	return isa_decode(MODE_X86_64, bytes, MAX_INSTRUCTION_SIZE - 1, 0);
}

TEST(table_agrees_with_zydis)
{
	static const char *const beginnings[] = { "",	  "\x41",     "\x48", "\x4f",
						  "\x0f", "\x48\x0f", "\x66" };
	static const u8 fillers[] = { 0x00, 0x25, 0xfe };
	unsigned int nr_known = 0;

	for (size_t i = 0; i < ARRAY_SIZE(beginnings) * ARRAY_SIZE(fillers); i++) {
		const char *beginning = beginnings[i / ARRAY_SIZE(fillers)];
		u8 bytes[MAX_INSTRUCTION_SIZE], *opcode;

		memset(bytes, fillers[i % ARRAY_SIZE(fillers)], sizeof(bytes));
		opcode = mempcpy(bytes, beginning, strlen(beginning));
		for (unsigned int pair = 0; pair <= 0xffff; pair++) {
			struct instruction ours, theirs;

			opcode[0] = pair >> 8;
			opcode[1] = pair;
			ours = x86_decode_common(bytes, sizeof(bytes));
			if (!ours.length)
				continue;
			theirs = ask_zydis(bytes);
			ASSERT_TRUE(ours.length == theirs.length && ours.kind == theirs.kind &&
				    ours.displacement == theirs.displacement)
			TH_LOG("case %zu, then %04x", i, pair);
			nr_known++;
		}
	}
	EXPECT_GT(nr_known, 400000);
}

TEST_HARNESS_MAIN

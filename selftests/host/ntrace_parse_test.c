// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The first pass reads ahead of a message, but never past the trace: a mapped file may end there.
 */
#include <sys/mman.h>

#include "harness.h"

#include "lib/protocol/ntrace/parse.h"

/* NOLINTBEGIN(bugprone-suspicious-semicolon): EXPECT ends in a loop with an optional body */

#define MAX_LENGTH 48

/* ProgTraceSync: tracing begins at 0x20. */
static const u8 opening[] = { NT_PROG_TRACE_SYNC << NT_MARK_BITS, 0x15, 0x43 };

static size_t count_losses(const u8 *trace, size_t size)
{
	struct stream stream = { .bytes = { trace, size }, .info.ntrace.xlen = 64 };
	struct segment segment = { .budget = BIT(30) };
	size_t losses = 0;

	nt_parse((struct span){ &stream, 0, size }, size, &segment);
	vec_for_each(control, &segment.controls)
		losses += control->kind == CONTROL_LOSS;
	segment_free(&segment);
	return losses;
}

TEST(message_that_lacks_fields_before_unreadable_page)
{
	size_t page = getpagesize();
	u8 *pages =
		mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	ASSERT_NE(MAP_FAILED, pages);
	ASSERT_EQ(0, mprotect(pages + page, page, PROT_NONE));
	for (size_t length = 2; length <= MAX_LENGTH; length++) {
		for (size_t idle = 0; idle <= MAX_LENGTH; idle++) {
			size_t size = sizeof(opening) + length + idle;
			u8 *trace = pages + page - size;
			u8 *message = mempcpy(trace, opening, sizeof(opening));

			/* It has one field of the three that it needs. */
			memset(message, NT_INDIRECT_BRANCH_HIST << NT_MARK_BITS, length);
			message[length - 1] |= NT_END_OF_MESSAGE;
			memset(message + length, NT_IDLE, idle);
			EXPECT_EQ(1, count_losses(trace, size));
		}
	}
	munmap(pages, 2 * page);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN

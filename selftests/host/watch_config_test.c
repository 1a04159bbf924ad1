// SPDX-License-Identifier: GPL-2.0 OR MIT
/* rasd.cfg, however it was saved. */
#include <sys/mman.h>

#include "harness.h"

#include "record/watch/selection.h"

#define PICK(array) ((array)[random() % ARRAY_SIZE(array)])

static int read_text(struct patterns *patterns, const char *text)
{
	__autoclose int fd = memfd_create("rasd.cfg", 0);
	__autofree char *path = xasprintf("/proc/self/fd/%d", fd);

	dprintf(fd, "%s", text);
	return patterns_read(patterns, path);
}

/* NOLINTBEGIN(bugprone-suspicious-semicolon): EXPECT ends in a loop with an optional body */
TEST(any_way_of_saving_gives_the_same_list)
{
	static const char *const names[] = { "mce:mce_record", "ras:*", "xhci-hcd:xhci_dbg_init" };
	static const char *const before[] = { "", " ", "\t", "\n", "\r\n  \r\n", "# a:b\n" };
	static const char *const after[] = { "\n", "\r\n", "\r", "  \n", " # c:d\n", ", " };

	srandom(1);
	for (int round = 0; round < 500; round++) {
		__cleanup(patterns_free) struct patterns patterns = {};
		const char *expected[8], *end = "\n";
		size_t count = random() % ARRAY_SIZE(expected);
		char text[1024];
		char *at = stpcpy(text, random() % 2 ? "\xef\xbb\xbf" : "");

		for (size_t i = 0; i < count; i++) {
			expected[i] = PICK(names);
			at = stpcpy(stpcpy(at, *end == ',' ? "" : PICK(before)), expected[i]);
			end = i + 1 < count ? PICK(after) : round % 2 ? "\r\n" : "";
			at = stpcpy(at, end);
		}
		ASSERT_EQ(0, read_text(&patterns, text));
		ASSERT_EQ(count, patterns.list.count);
		for (size_t i = 0; i < count; i++)
			ASSERT_STREQ(expected[i], patterns.list.items[i].text);
	}
}

TEST(noise_is_refused_or_is_well_formed)
{
	static const char letters[] = {
		'a', 'a', 'a', ':', ':', ',', '#', ' ', '\n', '\r', '\xff'
	};
	int accepted = 0;

	srandom(2);
	ASSERT_NE(NULL, freopen("/dev/null", "w", stderr));
	for (int round = 0; round < 3000; round++) {
		__cleanup(patterns_free) struct patterns patterns = {};
		char text[8] = {};

		for (size_t i = random() % sizeof(text); i--;)
			text[i] = PICK(letters);
		if (read_text(&patterns, text))
			continue;
		vec_for_each(pattern, &patterns.list) {
			int length = 0;

			sscanf(pattern->text, "%*[a\xff]:%*[a\xff]%n", &length);
			ASSERT_EQ(strlen(pattern->text), length);
			accepted++;
		}
	}
	EXPECT_GT(accepted, 20);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN

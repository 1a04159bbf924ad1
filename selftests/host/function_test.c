// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The functions that --filter and --trigger name, looked for in this very program. */
#include "harness.h"
#include "record/recorder/function.h"

static int implementation(void)
{
	return 1;
}

static __attribute__((used, no_sanitize("address", "undefined"))) int (*choose(void))(void)
{
	return implementation;
}

int chosen_at_start(void) __attribute__((ifunc("choose")));

TEST(indirect_function_is_refused)
{
	struct function_extent found = {};

	EXPECT_EQ(1, chosen_at_start());
	EXPECT_EQ(0, find_function("/proc/self/exe:implementation", NULL, &found));
	EXPECT_EQ(-1, find_function("/proc/self/exe:chosen_at_start", NULL, &found));
}

TEST_HARNESS_MAIN

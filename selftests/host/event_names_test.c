// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The encodings of hardware events, which this machine may be unable to open. */
#include "harness.h"

#include "record/sample/sampler.h"

#define EXPECT_EVENT(event, its_name, its_type, its_config) \
	do {                                                \
		EXPECT_STREQ(its_name, (event).name);       \
		EXPECT_EQ(its_type, (event).attr.type);     \
		EXPECT_EQ(its_config, (event).attr.config); \
	} while (0)

TEST(generic_raw_and_cache_events)
{
	__cleanup(named_events_free) struct named_events events = {};
	const struct named_event *list;

	ASSERT_EQ(0, named_events_parse(&events, "branch-misses:kpp,r1c2,L1-dcache-load-misses:u"));
	ASSERT_EQ(3, events.list.count);
	list = events.list.items;
	EXPECT_EVENT(list[0], "branch-misses:kpp", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES);
	EXPECT_TRUE(list[0].attr.precise_ip == 2);
	EXPECT_TRUE(list[0].attr.exclude_user && !list[0].attr.exclude_kernel);
	EXPECT_EVENT(list[1], "r1c2", PERF_TYPE_RAW, 0x1c2);
	EXPECT_FALSE(list[1].has_modes);
	EXPECT_EVENT(list[2], "L1-dcache-load-misses:u", PERF_TYPE_HW_CACHE,
		     PERF_COUNT_HW_CACHE_RESULT_MISS << 16);
}

#ifdef __x86_64__
/* Event 0xd1 and mask 0x20, in Intel's list for Skylake. */
TEST(a_processors_own_event)
{
	__cleanup(named_events_free) struct named_events events = {};

	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	ASSERT_EQ(0, named_events_parse(&events, "MEM_LOAD_RETIRED.L3_MISS:p"));
	EXPECT_EVENT(events.list.items[0], "MEM_LOAD_RETIRED.L3_MISS:p", PERF_TYPE_RAW, 0x20d1);
}
#endif

TEST_HARNESS_MAIN

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A view that checks a trace of the workload against the calls that it is known to make. */
#ifndef SPT_TOOLS_SELFTEST_VERDICT_H
#define SPT_TOOLS_SELFTEST_VERDICT_H

#include "tools/selftest/workload.h"
#include "lib/stack/stack.h"

/* What a recording must contain. Without the first four flags, that is every marker call. */
enum expectation {
	EXPECT_ONLY_LEFT = BIT(0),
	EXPECT_FIRST_HALF = BIT(1),
	EXPECT_THE_END = BIT(2),
	EXPECT_GAPS = BIT(3), /* gaps are allowed */
	EXPECT_FINE_TIME = BIT(4),
	EXPECT_CYCLES = BIT(5),
	EXPECT_KERNEL = BIT(6),
	EXPECT_PTWRITE = BIT(7),
};

struct checker {
	struct stacks stacks;
	struct marks marks;
	u64 first_time; /* of a mark */
	u64 last_time;
	u64 nr_times;
	u64 nr_system_calls;
	u64 nr_writes; /* with the right value */
};

struct view *checker_init(struct checker *checker);
/*
 * Returns NULL, or what is wrong, for the caller to free. @nanoseconds is how long the recording
 * took by the kernel's clock.
 */
char *checker_verdict(const struct checker *checker, const struct timeline *timeline, u64 nr_steps,
		      unsigned int expected, u64 nanoseconds);
void checker_free(struct checker *checker);

#endif

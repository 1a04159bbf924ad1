/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A view that checks a trace of the workload against the calls that it is known to make. */
#ifndef SPT_TOOLS_SELFTEST_VERDICT_H
#define SPT_TOOLS_SELFTEST_VERDICT_H

#include "lib/base/vec.h"
#include "lib/stack/stack.h"

/* A program whose calls can be predicted. The functions that it calls are markers ("marks"). */

/* The prefix of the marker functions. They are dynamic symbols, so they survive stripping. */
#define MARK_PREFIX "selftest_mark_"

/* Every so many steps it makes a system call, and a PTWRITE of the step's number if it can. */
#define WORKLOAD_PERIOD 256

struct marks {
	VEC(const char *) names; /* without the prefix */
};

/* With @roams, it moves over all CPUs that it may use; else it stays on the first. */
void workload_run(u64 nr_steps, bool roams);
/* Lists the markers that workload_run() calls, in order. "half" comes once, in the middle. */
void workload_predict(u64 nr_steps, struct marks *marks);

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

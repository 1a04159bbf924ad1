/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A program whose calls are known without running it. Each function that it calls is a mark. */
#ifndef SPT_TOOLS_SELFTEST_WORKLOAD_H
#define SPT_TOOLS_SELFTEST_WORKLOAD_H

#include "lib/base/vec.h"

/* The marks' names begin so. They are dynamic symbols, and outlast stripping. */
#define MARK_PREFIX "selftest_mark_"

/* Every so many steps it makes a system call, and a PTWRITE of the step's number if it can. */
#define WORKLOAD_PERIOD 256

struct marks {
	VEC(const char *) names; /* without the prefix */
};

/* With @roams, it moves over all CPUs that it may use; else it stays on the first. */
void workload_run(u64 nr_steps, bool roams);
/* What that calls, in order. The mark "half" comes once, in the middle. */
void workload_predict(u64 nr_steps, struct marks *marks);

#endif

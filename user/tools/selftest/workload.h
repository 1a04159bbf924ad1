/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A program whose calls can be predicted. The functions that it calls are markers ("marks"). */
#ifndef SPT_TOOLS_SELFTEST_WORKLOAD_H
#define SPT_TOOLS_SELFTEST_WORKLOAD_H

#include "lib/base/vec.h"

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

#endif

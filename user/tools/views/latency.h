/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Shows how long a function's calls took: percentiles, and a histogram. */
#ifndef SPT_TOOLS_VIEWS_LATENCY_H
#define SPT_TOOLS_VIEWS_LATENCY_H

#include "tools/analysis/latency.h"
#include "tools/views/figures.h"

/* Call after latency_settle(). If the trace has no times, durations are in instructions. */
void show_latency(const char *name, const struct latency *latency, const struct trace *trace,
		  enum unit unit);
json_t *latency_json(const struct latency *latency, const struct trace *trace, enum unit unit);
/* Prints how many calls have an unknown duration, and why, if there are any. */
void show_unmeasured(const struct latency *latency);

#endif

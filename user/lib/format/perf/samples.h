/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The samples of a perf.data file, behind lib/capture/samples.h. */
#ifndef SPT_LIB_FORMAT_PERF_SAMPLES_H
#define SPT_LIB_FORMAT_PERF_SAMPLES_H

#include "lib/capture/samples.h"
#include "lib/format/perf/clock.h"
#include "lib/format/perf/walk.h"

struct perf_samples {
	struct samples samples;
	struct perf_file file; /* stays open for as long as the samples last */
	struct perf_clock clock;

	/* Private. */
	/* For each batch of samples, the earliest time in it or after it. */
	VEC(u64) earliest_times;
	u64 lost_in_rings, lost_by_counts, lost_by_hardware;
};

struct perf_samples *perf_samples_new(void);
/* For every record of the first walk. */
void perf_samples_count(struct perf_samples *samples, const struct perf_walk *walk);
/* After it, once the events have their names and the clock is known. */
void perf_samples_conclude(struct perf_samples *samples);

#endif

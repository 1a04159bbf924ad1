/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Decides which events to open and how, within what this machine has and allows. */
#ifndef SPT_RECORD_SAMPLE_PLAN_H
#define SPT_RECORD_SAMPLE_PLAN_H

#include "record/perf/target.h"
#include "record/sample/sampler.h"

struct plan {
	/*
	 * The request's events, in order, and then a dummy event that takes no samples and reports
	 * tasks and mappings.
	 */
	VEC(struct perf_event) events;
	/*
	 * How many events the file lists. With one sampling event the dummy is left out, so that
	 * records need no event ID.
	 */
	size_t nr_listed;
	bool has_kernel; /* some samples may have addresses in the kernel */
};

/* Gives @request the default event if it has none. Tells the user of each fallback. */
void plan_make(struct plan *plan, struct sample_request *request, const struct perf_target *target);
void plan_free(struct plan *plan);

#endif

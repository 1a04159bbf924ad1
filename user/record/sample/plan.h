/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Settles which events to open and how, within what this machine has and allows. */
#ifndef SPT_RECORD_SAMPLE_PLAN_H
#define SPT_RECORD_SAMPLE_PLAN_H

#include "record/perf/target.h"
#include "record/sample/sampler.h"

struct plan {
	/*
	 * Those of the request, in its order. The last is one more that takes no samples, and
	 * reports tasks and mappings.
	 */
	VEC(struct perf_event) events;
	/* In the file. A lone event needs no ID in its records, and those of tasks pass for its own. */
	size_t nr_listed;
	bool has_kernel; /* some samples may have addresses in the kernel */
};

/* Gives @request the default event if it has none. Tells of each concession that it makes. */
void plan_make(struct plan *plan, struct sample_request *request, const struct perf_target *target);
void plan_free(struct plan *plan);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Gathers samples into call trees, one for each event, so that they can be reported like a trace.
 * In struct cost, instructions then holds the sum of the periods, and time the number of samples.
 */
#ifndef SPT_TOOLS_ANALYSIS_SAMPLE_PROFILE_H
#define SPT_TOOLS_ANALYSIS_SAMPLE_PROFILE_H

#include "tools/analysis/profile.h"
#include "lib/image/source-lines.h"
#include "lib/merge/samples.h"

/* Zero-initialise it, and set by_thread or by_line if wanted. */
struct sample_profile {
	bool by_thread;
	bool by_line;		    /* treat each source line as a separate function */
	struct functions functions; /* only its list is used */

	VEC(struct call_tree *)
	trees; /* by event; NULL without samples. A root has the whole cost. */
	       /* Private. */
	struct table functions_by_place;
	struct table files;
	struct table threads;
	struct source_lines lines;
};

static inline u64 cost_period(struct cost cost)
{
	return cost.instructions;
}

static inline u64 cost_samples(struct cost cost)
{
	return cost.time;
}

/* A located_sample_handler. */
void sample_profile_add(void *profile, const struct located_sample *sample);
/* Gives each row by function its file and line. */
void sample_profile_set_lines(struct profile *profile);
void sample_profile_free(struct sample_profile *profile);

#endif

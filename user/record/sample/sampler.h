/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Samples a command, a process or the machine into a perf.data file. */
#ifndef SPT_RECORD_SAMPLE_SAMPLER_H
#define SPT_RECORD_SAMPLE_SAMPLER_H

#include "record/sample/event-names.h"

#define DEFAULT_FREQUENCY 4000

struct sample_request {
	char *const *command_line; /* spt's own */
	const char *output;
	struct named_events events; /* none asks for the default */

	/* With @pid or @everyone, the command is not sampled but only sets the duration. */
	char *const *argv; /* may be NULL */
	pid_t pid;
	bool everyone;
	cpu_set_t cpus; /* none means all */

	/* With neither, DEFAULT_FREQUENCY, or every event of a tracepoint. */
	u64 frequency;
	u64 period;
	bool call_chains;
	bool branch_stacks;
	bool with_cpu; /* implied by @everyone and by @cpus */

	u64 ring_size; /* a power of two of pages */
	bool overwrite;
	u64 interval_ms;
	u64 max_intervals; /* or 0 */
	bool verbose;
};

/* Returns the exit status. */
int sample(struct sample_request *request);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Samples a command, a process or the machine into a perf.data file. */
#ifndef SPT_RECORD_SAMPLE_SAMPLER_H
#define SPT_RECORD_SAMPLE_SAMPLER_H

#include <sys/types.h>

#include "lib/format/perf/writer.h"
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

/*
 * Makes an empty file at @name, or where that link leads. A perf.data that is there becomes
 * NAME.old, and no other kind of file is replaced. Returns the descriptor, or -1 after printing the
 * reason.
 */
int create_perf_data(const char *name);

/* Tells a perf.data's readers which code its samples are in. */

/* Where the kernel and its modules are, with their build IDs. */
void describe_kernel(struct perf_writer *writer);
/* The threads and mappings that @pid has now, or that every process has if it is 0. */
void describe_processes(struct perf_writer *writer, pid_t pid);
/* Adds the build ID of the file that the kernel reports in @record. */
void identify_mapping(struct perf_writer *writer, const struct perf_mmap2_record *record);

#endif

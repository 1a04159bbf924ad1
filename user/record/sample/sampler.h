/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Samples a command, a process or the machine into a perf.data file. */
#ifndef SPT_RECORD_SAMPLE_SAMPLER_H
#define SPT_RECORD_SAMPLE_SAMPLER_H

#include <sched.h>
#include <sys/types.h>

#include "lib/format/perf/writer.h"
#include "record/perf/target.h"
#include "record/perf/tracepoints.h"

/* Events by the names that perf knows them by. */
struct named_event {
	char *name;
	struct perf_event_attr attr; /* only the fields that the name determines */
	cpu_set_t cpus;		     /* that have its PMU; none means all */
	bool has_modes;		     /* the name has a u, k or h modifier */
};

struct named_events {
	VEC(struct named_event) list;
	struct tracepoints tracepoints;
};

/* Adds the events of a list such as "cycles:u,cpu/event=0x3c/,sched:*". Prints any error. */
int named_events_parse(struct named_events *events, const char *list);
void named_events_free(struct named_events *events);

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

/* Decides which events to open and how, within what this machine has and allows. */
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

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The threads and CPUs to open events on. An inherited event must be opened on each CPU. */
#ifndef SPT_RECORD_PERF_TARGET_H
#define SPT_RECORD_PERF_TARGET_H

#include "record/perf/open.h"
#include "lib/format/perf/record.h"
#include "record/perf/rings.h"

struct perf_target {
	VEC(pid_t) threads; /* just PERF_ANY for all threads */
	cpu_set_t cpus;
};

/*
 * Selects the current threads of @pid, or all threads for PERF_ANY, on those of @cpus that are
 * online. NULL or empty @cpus means all. Prints any error. Free @target even on failure.
 */
int perf_target_init(struct perf_target *target, pid_t pid, const cpu_set_t *cpus);
void perf_target_free(struct perf_target *target);

/*
 * Adds @event to @rings under @number, and its IDs to @event. Skips threads that have ended and
 * CPUs that are offline. Prints the reason if it fails.
 */
int perf_target_open(const struct perf_target *target, struct perf_event *event, size_t number,
		     struct perf_rings *rings);

/* Call after opening the events. Warns of threads that @pid started since perf_target_init(). */
void perf_target_warn_of_new_threads(const struct perf_target *target, pid_t pid);
/* A CPU that is online now and among @wanted, unless that is empty, but not in @covered; or -1. */
int perf_find_new_cpu(const cpu_set_t *covered, const cpu_set_t *wanted);

#endif

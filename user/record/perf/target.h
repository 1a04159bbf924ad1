/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Whom events watch, and where. An event that is inherited must be opened on each CPU. */
#ifndef SPT_RECORD_PERF_TARGET_H
#define SPT_RECORD_PERF_TARGET_H

#include "record/perf/open.h"
#include "lib/format/perf/record.h"
#include "record/perf/rings.h"

struct perf_target {
	VEC(pid_t) threads; /* PERF_ANY alone for everyone */
	cpu_set_t cpus;
};

/*
 * The threads that @pid has now, or everyone for PERF_ANY; on those of @cpus that are online, or
 * on all if that is NULL or empty. Says why it fails. Free it either way.
 */
int perf_target_init(struct perf_target *target, pid_t pid, const cpu_set_t *cpus);
void perf_target_free(struct perf_target *target);

/*
 * Adds @event to @rings under @number, and its IDs to @event. Passes over threads and CPUs that
 * have gone. Says why it fails.
 */
int perf_target_open(const struct perf_target *target, struct perf_event *event, size_t number,
		     struct perf_rings *rings);

/* For after the events are open: warns of threads that @pid has begun since perf_target_init(). */
void perf_target_warn_of_new_threads(const struct perf_target *target, pid_t pid);
/* A CPU that is online now and among @wanted, unless that is empty, but not in @covered; or -1. */
int perf_find_new_cpu(const cpu_set_t *covered, const cpu_set_t *wanted);

#endif

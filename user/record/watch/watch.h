/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reports tracepoints, by default those of hardware errors, as they happen. */
#ifndef SPT_RECORD_WATCH_WATCH_H
#define SPT_RECORD_WATCH_WATCH_H

#include <sched.h>
#include <sys/types.h>

#include "lib/format/perf/record.h"
#include "record/host/event-formats.h"
#include "record/perf/rings.h"
#include "record/watch/selection.h"

struct watch_request {
	struct patterns patterns; /* from the command line */
	const char *config;	  /* a file with more; may be NULL */
	bool json;
	u64 ring_size;

	const char *snapshots; /* the folder for the flight recorder's captures; may be NULL */
	u64 buffer_size;       /* 0 for the default */
	u64 max_captures;
};

/* Runs until SIGINT or SIGTERM, and reloads at SIGHUP. */
int watch(const struct watch_request *request);

/* The lines that "spt watch" prints, as text or JSON. They are buffered until output_flush(). */

/* @sample has the raw record of an event in @formats, and a time of CLOCK_MONOTONIC. */
void report_event(bool json, struct event_formats *formats, const struct perf_sample *sample);
void report_loss(bool json, u64 count);
/* The capture at @path ends at the @event that thread @tid hit on @cpu. */
void report_snapshot(bool json, const char *path, const char *event, u64 cpu, u64 tid);

/*
 * The flight recorder behind --snapshot. The module freezes the trace inside each tracepoint, and a
 * child process saves it, so that reports are not delayed by the saving or by its failure.
 */
struct recorder {
	pid_t pid; /* 0 unless it runs */
	int line;  /* readable when it has ended */
};

/* Returns once tracing has started. Prints any error. Flush standard output first. */
int recorder_start(struct recorder *recorder, const struct watch_request *request,
		   const struct tracepoints *tracepoints);
/* Waits for the captures that are being written. Fails if the recorder had any error. */
int recorder_stop(struct recorder *recorder);

/*
 * Reports when CPUs go offline or come online. The kernel silently and permanently stops the perf
 * events of a CPU that goes offline. A suspend takes all CPUs but one offline, and sends no uevent.
 */
struct hotplug {
	/* Call hotplug_read() when uevents or resumes.poller is readable. */
	int uevents;
	struct perf_rings resumes;
};

/* Prints the reason if it fails. Close @hotplug even then. */
int hotplug_open(struct hotplug *hotplug);
void hotplug_close(struct hotplug *hotplug);
/* The CPUs that may have gone offline or come online since the last call. */
cpu_set_t hotplug_read(struct hotplug *hotplug);

#endif

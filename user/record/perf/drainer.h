/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A thread that does nothing but empty the kernel's rings, so that storing code never holds them
 * up. Trace goes straight into the capture, and the other records wait to be taken.
 */
#ifndef SPT_RECORD_PERF_DRAINER_H
#define SPT_RECORD_PERF_DRAINER_H

#include "lib/capture/writer.h"
#include "record/perf/config.h"
#include "record/host/worker-thread.h"

struct record_queue {
	VEC(u64) words;
};

struct perf_drainer {
	struct perf_trace *trace;
	struct capture_writer *capture;

	/* Valid after perf_drainer_finish(). */
	u64 bytes;
	unsigned int nr_streams;
	unsigned int nr_overruns;
	bool wrapped;
	bool partial;

	/* Private. */
	struct worker_thread worker;
	struct ring_state *states; /* by ring */
	pthread_mutex_t lock;
	struct record_queue queue; /* under the lock */
};

/* The rings belong to the thread until it is finished. */
int perf_drainer_start(struct perf_drainer *drainer);
/* Ends the trace, and drains the rest of it. */
void perf_drainer_finish(struct perf_drainer *drainer);
/* Gives the records so far, for the caller to free. */
struct record_queue perf_drainer_take(struct perf_drainer *drainer);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Empties the kernel's rings, on the drainer's thread. Trace goes straight into the capture's
 * streams, and the other records wait in a queue for the main thread.
 */
#ifndef SPT_RECORD_PERF_STREAMS_H
#define SPT_RECORD_PERF_STREAMS_H

#include <pthread.h>

#include "lib/capture/writer.h"
#include "record/perf/config.h"

struct record_queue {
	VEC(u64) words;
};

struct perf_streams {
	struct perf_trace *trace;
	struct capture_writer *capture;

	/* Valid after the last drain. */
	u64 bytes;
	unsigned int nr_streams;
	unsigned int nr_overruns;
	bool wrapped;
	bool partial;

	/* Private. */
	struct ring_state *states; /* by ring */
	pthread_mutex_t lock;
	struct record_queue queue; /* under the lock */
};

void perf_streams_init(struct perf_streams *streams, struct perf_trace *trace,
		       struct capture_writer *capture);
void perf_streams_free(struct perf_streams *streams);
/* Rings that overwrite their trace are saved only by the last drain. */
void perf_streams_drain(struct perf_streams *streams, bool is_last);
/* Gives the records so far, for the caller to free. */
struct record_queue perf_streams_take(struct perf_streams *streams);

#endif

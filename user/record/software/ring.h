/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The newest trace of all threads, for --ring and triggers, and the sideband that it needs. A
 * process's sideband is kept for as long as the process lives or has any trace here.
 */
#ifndef SPT_RECORD_SOFTWARE_RING_H
#define SPT_RECORD_SOFTWARE_RING_H

#include "record/software/store.h"

struct ring_stream;

/* To initialise one, zero it and set the limit. */
struct trace_ring {
	u64 limit; /* bytes */

	/* Private. */
	u64 size;
	struct ring_block *oldest, *newest;
	VEC(struct ring_process *) processes;
	u64 nr_saves;
};

/* These two take ownership of their argument. */
void trace_ring_add_event(struct trace_ring *ring, struct kept_event *event);
void trace_ring_add_history(struct trace_ring *ring, struct jit_history *history);

struct ring_stream *trace_ring_open(struct trace_ring *ring, const struct stream_name *name);
/* Adds a copy of @trace, which begins at a sync point. */
void trace_ring_append(struct trace_ring *ring, struct ring_stream *stream,
		       const struct packed_trace *trace);
void trace_ring_close(struct trace_ring *ring, struct ring_stream *stream);

/* Moves all trace into @capture. */
void trace_ring_save(struct trace_ring *ring, struct capture_writer *capture);
/* All streams must have been closed. */
void trace_ring_free(struct trace_ring *ring);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Open perf events and their rings: one for each CPU, or for each thread whose events follow it
 * to any CPU.
 *
 *	struct perf_rings rings = { .ring_size = ... };
 *
 *	perf_rings_add(&rings, perf_open(...), ...), for each event, thread and CPU
 *	while (...) { poll rings.poller for POLLIN; perf_rings_drain(); }
 *	perf_rings_enable(&rings, false); perf_rings_drain(); perf_rings_close();
 *
 * The events of a set must agree in their clock and in write_backward, which makes the rings
 * overwrite. They need sample_id_all, and PERF_SAMPLE_TIME at the same place in their records.
 */
#ifndef SPT_RECORD_PERF_RINGS_H
#define SPT_RECORD_PERF_RINGS_H

#include <sys/types.h>

#include "lib/base/heap.h"
#include "record/perf/ring.h"

struct perf_source {
	struct perf_ring ring;
	int cpu;
	pid_t tid; /* of the first event */
	u64 due;   /* private: the position that the present drain must reach */
};

struct perf_descriptor {
	int fd;
	int cpu;
	u64 id;	      /* as in PERF_SAMPLE_ID */
	size_t event; /* the caller's number for it */
};

struct perf_rings {
	/* Set before the first event is added. */
	size_t ring_size;
	size_t aux_size; /* if not 0, each ring's first event must be the one with AUX data */
	bool aux_overwrite;

	VEC(struct perf_source) sources;
	VEC(struct perf_descriptor) descriptors;
	int poller;	 /* once an event is added: readable when it is time to drain */
	size_t nr_alive; /* descriptors whose thread or its descendants still run */
	u64 lost;	 /* records, by the PERF_RECORD_LOST drained so far */
	u64 throttles;

	/* Private. */
	bool has_poller;
	struct perf_event_attr model; /* of any of the events */
	u64 lost_by_removed;
	u64 lost_at_end;
	bool counts_losses; /* some event has PERF_FORMAT_LOST */
	struct heap order;
};

/* @record lasts only for the call, which must not change the set. */
typedef void perf_record_handler(void *context, const struct perf_source *source,
				 const struct perf_event_header *record);

#define PERF_RING_SIZE_RULE "takes pages, or a size such as 4M, up to 1G"

/* Rounds up to a power of two of pages. */
bool perf_parse_ring_size(const char *text, u64 *size);

/* Takes over @fd, which perf_open() returned for the same arguments. Prints any error. */
int perf_rings_add(struct perf_rings *rings, int fd, const struct perf_event_attr *attr, pid_t tid,
		   int cpu, size_t event);
/* Closes the events of one CPU. Drain first. */
void perf_rings_remove_cpu(struct perf_rings *rings, int cpu);
/* The event must not be the first on any ring. */
void perf_rings_remove_event(struct perf_rings *rings, size_t event);
void perf_rings_close(struct perf_rings *rings);

void perf_rings_enable(struct perf_rings *rings, bool enable);
void perf_rings_enable_event(struct perf_rings *rings, size_t event);
/*
 * Passes all records written before the call to @handle, in time order. It returns even if records
 * keep arriving. AUX data is left to perf_ring_peek_aux().
 */
void perf_rings_drain(struct perf_rings *rings, perf_record_handler *handle, void *context);
/*
 * Call after the last drain. Before Linux 6.0 the events have no counts of their losses, so this
 * makes the kernel write the PERF_RECORD_LOST that it still owes, for perf_rings_lost().
 */
void perf_rings_collect_losses(struct perf_rings *rings);

/*
 * How many records were lost to full rings. The kernel writes PERF_RECORD_LOST only when there is
 * room again, so these read the events' own counts, which need PERF_FORMAT_LOST in read_format.
 * Without it, perf_descriptor_lost() returns 0.
 */
u64 perf_descriptor_lost(const struct perf_descriptor *descriptor);
u64 perf_rings_lost(const struct perf_rings *rings);

#endif

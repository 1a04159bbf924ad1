/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * One ring buffer of the kernel's perf events, with its AUX area. Records are read in place:
 *
 *	perf_ring_refresh(ring);
 *	while ((record = perf_ring_peek(ring))) { ...; perf_ring_advance(ring); }
 *	perf_ring_release(ring);
 *
 * Most callers want rings.h, which does this for many rings at once.
 */
#ifndef SPT_RECORD_PERF_RING_H
#define SPT_RECORD_PERF_RING_H

#include <linux/perf_event.h>

#include "lib/base/vec.h"

struct perf_ring {
	int fd; /* not owned */
	struct perf_event_mmap_page *control;

	/* Private. Positions count bytes from the ring's creation, and never wrap. */
	const u8 *data;
	u64 size;
	u64 position; /* of the next record; if @overwrite, of the newest one found */
	u64 head;
	bool overwrite;
	VEC(u64) unread; /* if @overwrite: positions, newest first */
	VEC(u8) joined;	 /* a record that wraps, in one piece */
	const u8 *aux;
	u64 aux_size;
	bool aux_overwrite;
};

/* A stretch of AUX data. It has a second part if it wraps. */
struct perf_aux_data {
	u64 position; /* as in PERF_RECORD_AUX; for an overwritten area, only modulo its size */
	const u8 *parts[2];
	size_t sizes[2];
};

/*
 * Sizes are a power of two of pages. With @overwrite the kernel replaces the oldest data when the
 * ring is full; the event of such a data ring needs write_backward. On failure, both set errno and
 * print nothing.
 */
int perf_ring_map(struct perf_ring *ring, int fd, size_t size, bool overwrite);
int perf_ring_map_aux(struct perf_ring *ring, size_t size, bool overwrite);
void perf_ring_unmap(struct perf_ring *ring);

/* Makes readable what the kernel has written so far. Pauses an overwritten ring. */
void perf_ring_refresh(struct perf_ring *ring);
/* The oldest unread record, valid until the ring advances; or NULL. */
const struct perf_event_header *perf_ring_peek(struct perf_ring *ring);
void perf_ring_advance(struct perf_ring *ring);
/* Returns the space that has been read to the kernel. Resumes an overwritten ring. */
void perf_ring_release(struct perf_ring *ring);

/* The unread AUX data. Of an overwritten area, all that it holds: disable its event first. */
struct perf_aux_data perf_ring_peek_aux(const struct perf_ring *ring);
void perf_ring_release_aux(struct perf_ring *ring, const struct perf_aux_data *data);

#endif

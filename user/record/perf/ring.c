// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "record/perf/ring.h"

/* During a long read, space is returned to the kernel after each such fraction of the ring. */
#define RELEASE_STEPS 8

/* A read-only mapping tells the kernel to ignore the tail, and to overwrite old data. */
static void *map_area(int fd, size_t size, off_t offset, bool overwrite)
{
	int protection = overwrite ? PROT_READ : PROT_READ | PROT_WRITE;
	void *area = mmap(NULL, size, protection, MAP_SHARED, fd, offset);

	return area == MAP_FAILED ? NULL : area;
}

int perf_ring_map(struct perf_ring *ring, int fd, size_t size, bool overwrite)
{
	u8 *area = map_area(fd, getpagesize() + size, 0, overwrite);

	if (!area)
		return -1;
	*ring = (struct perf_ring){
		.fd = fd,
		.control = (void *)area,
		.data = area + getpagesize(),
		.size = size,
		.overwrite = overwrite,
	};
	return 0;
}

int perf_ring_map_aux(struct perf_ring *ring, size_t size, bool overwrite)
{
	ring->control->aux_offset = getpagesize() + ring->size;
	ring->control->aux_size = size;
	ring->aux = map_area(ring->fd, size, (off_t)ring->control->aux_offset, overwrite);
	ring->aux_size = size;
	ring->aux_overwrite = overwrite;
	return ring->aux ? 0 : -1;
}

void perf_ring_unmap(struct perf_ring *ring)
{
	if (ring->aux)
		munmap((void *)ring->aux, ring->aux_size);
	if (ring->control)
		munmap(ring->control, getpagesize() + ring->size);
	vec_free(&ring->unread);
	vec_free(&ring->joined);
	*ring = (struct perf_ring){};
}

/* Records are multiples of 8 bytes, so a header never wraps. */
static const struct perf_event_header *header_at(const struct perf_ring *ring, u64 position)
{
	return (const void *)(ring->data + (position & (ring->size - 1)));
}

/*
 * In a backward ring the head moves down. The records above it go from newest to oldest, and the
 * oldest may be partly overwritten.
 */
static void find_unread(struct perf_ring *ring)
{
	u64 fresh = min(ring->position - ring->head, ring->size);

	ring->unread.count = 0;
	for (u64 at = 0, size; at < fresh; at += size) {
		size = header_at(ring, ring->head + at)->size;
		if (!size || at + size > fresh)
			break;
		*vec_push(&ring->unread) = ring->head + at;
	}
	ring->position = ring->head;
}

void perf_ring_refresh(struct perf_ring *ring)
{
	if (ring->overwrite)
		ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 1);
	/* Pairs with the write barrier in the kernel's perf_output_put_handle(). */
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	if (ring->overwrite)
		find_unread(ring);
}

static const struct perf_event_header *record_at(struct perf_ring *ring, u64 position)
{
	const struct perf_event_header *record = header_at(ring, position);
	size_t room = ring->data + ring->size - (const u8 *)record;

	if (likely(record->size <= room))
		return record;
	vec_reserve(&ring->joined, record->size);
	memcpy(mempcpy(ring->joined.items, record, room), ring->data, record->size - room);
	return (const void *)ring->joined.items;
}

const struct perf_event_header *perf_ring_peek(struct perf_ring *ring)
{
	if (ring->overwrite)
		return ring->unread.count ? record_at(ring, *vec_last(&ring->unread)) : NULL;
	return ring->position != ring->head ? record_at(ring, ring->position) : NULL;
}

void perf_ring_advance(struct perf_ring *ring)
{
	u64 before = ring->position;

	if (ring->overwrite) {
		ring->unread.count--;
		return;
	}
	ring->position += header_at(ring, before)->size;
	if ((before ^ ring->position) >= ring->size / RELEASE_STEPS)
		perf_ring_release(ring);
}

void perf_ring_release(struct perf_ring *ring)
{
	if (ring->overwrite) {
		ioctl(ring->fd, PERF_EVENT_IOC_PAUSE_OUTPUT, 0);
		return;
	}
	/* Pairs with the test of the tail in the kernel's __perf_output_begin(). */
	__atomic_store_n(&ring->control->data_tail, ring->position, __ATOMIC_RELEASE);
}

/*
 * Some drivers report the head of an overwritten area modulo its size. The area starts zeroed, so
 * nonzero bytes near its end, past the head, show that it has wrapped.
 */
static bool aux_has_wrapped(const struct perf_ring *ring, u64 head)
{
	for (u64 at = max(head, ring->aux_size - getpagesize()); at < ring->aux_size; at++)
		if (ring->aux[at])
			return true;
	return head >= ring->aux_size;
}

struct perf_aux_data perf_ring_peek_aux(const struct perf_ring *ring)
{
	u64 head = __atomic_load_n(&ring->control->aux_head, __ATOMIC_ACQUIRE);
	u64 tail = ring->control->aux_tail, offset, first;

	if (ring->aux_overwrite && aux_has_wrapped(ring, head)) {
		head += head < ring->aux_size ? ring->aux_size : 0;
		tail = head - ring->aux_size;
	}
	offset = tail & (ring->aux_size - 1);
	first = min(head - tail, ring->aux_size - offset);
	return (struct perf_aux_data){
		.position = tail,
		.parts = { ring->aux + offset, ring->aux },
		.sizes = { first, head - tail - first },
	};
}

void perf_ring_release_aux(struct perf_ring *ring, const struct perf_aux_data *data)
{
	if (!ring->aux_overwrite)
		__atomic_store_n(&ring->control->aux_tail,
				 data->position + data->sizes[0] + data->sizes[1],
				 __ATOMIC_RELEASE);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/perf/format.h"
#include "record/perf/open.h"
#include "record/perf/rings.h"

#define POLL_BATCH	 64
#define MAX_RING_SIZE	 GIB
#define THREAD_NAME_SIZE 16

bool perf_parse_ring_size(const char *text, u64 *size)
{
	u64 pages, bytes;

	if (parse_u64(text, 10, &pages))
		bytes = min(pages, U32_MAX) * getpagesize();
	else if (!parse_size(text, &bytes))
		return false;
	if (!bytes || bytes > MAX_RING_SIZE)
		return false;
	for (*size = getpagesize(); *size < bytes;)
		*size *= 2;
	return true;
}

static int cannot_map(size_t size)
{
	if (errno != EPERM)
		return fail("cannot map a ring of %s: %m; choose a smaller one",
			    size_text(size).text);
	return fail(
		"cannot lock a ring of %s in memory; choose a smaller one, or raise 'ulimit -l' or kernel.perf_event_mlock_kb",
		size_text(size).text);
}

static int attach(struct perf_rings *rings, int fd, bool overwrite, pid_t tid, int cpu)
{
	struct perf_source added = { .cpu = cpu, .tid = tid };

	for (size_t i = 0; i < rings->sources.count; i++) {
		const struct perf_source *source = &rings->sources.items[i];

		if (source->cpu != cpu || (cpu == PERF_ANY && source->tid != tid))
			continue;
		if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, source->ring.fd))
			return fail("cannot make two events share a ring: %m");
		return 0;
	}
	if (perf_ring_map(&added.ring, fd, rings->ring_size, overwrite))
		return cannot_map(rings->ring_size);
	*vec_push(&rings->sources) = added;
	if (rings->aux_size && perf_ring_map_aux(&vec_last(&rings->sources)->ring, rings->aux_size,
						 rings->aux_overwrite))
		return cannot_map(rings->aux_size);
	return 0;
}

int perf_rings_add(struct perf_rings *rings, int fd, const struct perf_event_attr *attr, pid_t tid,
		   int cpu, size_t event)
{
	struct perf_descriptor *descriptor = vec_push(&rings->descriptors);
	/* A ring that overwrites is polled only for its hang-up. */
	struct epoll_event wanted = { .events = attr->write_backward ? 0 : EPOLLIN, .data.fd = fd };

	*descriptor = (struct perf_descriptor){ .fd = fd, .cpu = cpu, .event = event };
	rings->model = *attr;
	rings->counts_losses |= attr->read_format & PERF_FORMAT_LOST;
	if (!rings->has_poller)
		rings->poller = epoll_create1(EPOLL_CLOEXEC);
	rings->has_poller = true;
	if (attach(rings, fd, attr->write_backward, tid, cpu))
		return -1;
	/* Poll every event: the ring's owner may hang up before the events that share it. */
	if (ioctl(fd, PERF_EVENT_IOC_ID, &descriptor->id) ||
	    epoll_ctl(rings->poller, EPOLL_CTL_ADD, fd, &wanted))
		return fail("cannot wait for an event: %m");
	rings->nr_alive++;
	return 0;
}

static void stop_polling(struct perf_rings *rings, int fd)
{
	if (!epoll_ctl(rings->poller, EPOLL_CTL_DEL, fd, NULL))
		rings->nr_alive--;
}

static void remove_descriptor(struct perf_rings *rings, struct perf_descriptor *descriptor)
{
	rings->lost_by_removed += perf_descriptor_lost(descriptor);
	stop_polling(rings, descriptor->fd);
	close(descriptor->fd);
	*descriptor = rings->descriptors.items[--rings->descriptors.count];
}

void perf_rings_remove_cpu(struct perf_rings *rings, int cpu)
{
	for (size_t i = rings->sources.count; i--;) {
		if (rings->sources.items[i].cpu != cpu)
			continue;
		perf_ring_unmap(&rings->sources.items[i].ring);
		rings->sources.items[i] = rings->sources.items[--rings->sources.count];
	}
	for (size_t i = rings->descriptors.count; i--;)
		if (rings->descriptors.items[i].cpu == cpu)
			remove_descriptor(rings, &rings->descriptors.items[i]);
}

void perf_rings_remove_event(struct perf_rings *rings, size_t event)
{
	for (size_t i = rings->descriptors.count; i--;)
		if (rings->descriptors.items[i].event == event)
			remove_descriptor(rings, &rings->descriptors.items[i]);
}

void perf_rings_close(struct perf_rings *rings)
{
	vec_for_each(source, &rings->sources)
		perf_ring_unmap(&source->ring);
	vec_free_each(&rings->descriptors, descriptor, close(descriptor->fd));
	if (rings->has_poller)
		close_indirect(&rings->poller);
	vec_free(&rings->sources);
	vec_free(&rings->order.entries);
	*rings = (struct perf_rings){};
}

void perf_rings_enable(struct perf_rings *rings, bool enable)
{
	vec_for_each(descriptor, &rings->descriptors)
		ioctl(descriptor->fd, enable ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

void perf_rings_enable_event(struct perf_rings *rings, size_t event)
{
	vec_for_each(descriptor, &rings->descriptors)
		if (descriptor->event == event)
			ioctl(descriptor->fd, PERF_EVENT_IOC_ENABLE, 0);
}

/* A descriptor that has hung up would keep the poller readable for ever. */
static void note_hangups(struct perf_rings *rings)
{
	struct epoll_event ready[POLL_BATCH];
	int count = rings->has_poller ? epoll_wait(rings->poller, ready, POLL_BATCH, 0) : 0;

	for (int i = 0; i < count; i++)
		if (ready[i].events & (EPOLLHUP | EPOLLERR))
			stop_polling(rings, ready[i].data.fd);
}

static u64 time_of(u64 sample_type, const struct perf_event_header *record)
{
	const u64 before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID;
	const u64 after =
		PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
	const u64 *words = (const u64 *)record;

	if (record->type == PERF_RECORD_SAMPLE)
		return words[1 + __builtin_popcountll(sample_type & before)];
	return words[record->size / sizeof(u64) - 1 - __builtin_popcountll(sample_type & after)];
}

static void enqueue(struct perf_rings *rings, struct perf_source *source)
{
	const struct perf_event_header *record = perf_ring_peek(&source->ring);

	if (record)
		heap_push(&rings->order, time_of(rings->model.sample_type, record),
			  source - rings->sources.items);
}

static bool is_behind(const struct perf_source *source)
{
	const struct perf_ring *ring = &source->ring;

	return ring->overwrite ? ring->unread.count : ring->position < source->due;
}

/*
 * The rings' heads cannot be read atomically, so they are read twice. The first pass fixes which
 * records this drain must deliver. The second finds any others that are older than those, so that
 * they are merged in order. Newer records wait for the next drain.
 */
static size_t begin_drain(struct perf_rings *rings)
{
	size_t nr_behind = 0;

	vec_for_each(source, &rings->sources) {
		perf_ring_refresh(&source->ring);
		source->due = source->ring.head;
	}
	rings->order.entries.count = 0;
	vec_for_each(source, &rings->sources) {
		if (!source->ring.overwrite)
			perf_ring_refresh(&source->ring);
		nr_behind += is_behind(source);
		enqueue(rings, source);
	}
	return nr_behind;
}

void perf_rings_drain(struct perf_rings *rings, perf_record_handler *handle, void *context)
{
	note_hangups(rings);
	for (size_t nr_behind = begin_drain(rings); nr_behind;) {
		struct perf_source *source = &rings->sources.items[heap_pop(&rings->order).index];
		const struct perf_event_header *record = perf_ring_peek(&source->ring);
		bool was_behind = is_behind(source);

		if (record->type == PERF_RECORD_LOST)
			rings->lost += ((const struct perf_lost_record *)record)->count;
		rings->throttles += record->type == PERF_RECORD_THROTTLE;
		handle(context, source, record);
		perf_ring_advance(&source->ring);
		nr_behind -= was_behind && !is_behind(source);
		enqueue(rings, source);
	}
	vec_for_each(source, &rings->sources)
		perf_ring_release(&source->ring);
}

/* Has the kernel write a record into a CPU's ring, by renaming this thread there to its own name. */
static bool provoke_record(const struct perf_rings *rings, const struct perf_source *source)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.exclude_kernel = 1,
		.comm = 1,
		.use_clockid = rings->model.use_clockid,
		.clockid = rings->model.clockid,
	};
	__autoclose int fd = perf_open(&attr, 0, source->cpu);
	char name[THREAD_NAME_SIZE];
	cpu_set_t there = {};

	CPU_SET(source->cpu, &there);
	return fd >= 0 && !ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, source->ring.fd) &&
	       !sched_setaffinity(0, sizeof(there), &there) && !prctl(PR_GET_NAME, name) &&
	       !prctl(PR_SET_NAME, name);
}

void perf_rings_collect_losses(struct perf_rings *rings)
{
	cpu_set_t allowed;

	if (rings->counts_losses || sched_getaffinity(0, sizeof(allowed), &allowed))
		return;
	vec_for_each(source, &rings->sources) {
		struct perf_ring *ring = &source->ring;

		/* A ring that has never had a record has lost none. */
		if (ring->overwrite || !ring->position)
			continue;
		if (!provoke_record(rings, source))
			notice("warning: cannot ask CPU %d for the records that it lost at the end: %m; they are not counted",
			       source->cpu);
		perf_ring_refresh(ring);
		for (const struct perf_event_header *record; (record = perf_ring_peek(ring));
		     perf_ring_advance(ring))
			if (record->type == PERF_RECORD_LOST)
				rings->lost_at_end +=
					((const struct perf_lost_record *)record)->count;
		perf_ring_release(ring);
	}
	sched_setaffinity(0, sizeof(allowed), &allowed);
}

u64 perf_descriptor_lost(const struct perf_descriptor *descriptor)
{
	u64 values[2];

	return read(descriptor->fd, values, sizeof(values)) == sizeof(values) ? values[1] : 0;
}

u64 perf_rings_lost(const struct perf_rings *rings)
{
	u64 lost = rings->lost_by_removed;

	vec_for_each(descriptor, &rings->descriptors)
		lost += perf_descriptor_lost(descriptor);
	return max(lost, rings->lost + rings->lost_at_end);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/message.h"
#include "base/text.h"
#include "capture/capture.h"
#include "pt/pt.h"
#include "record/rings.h"

/* Room is handed back to a stream in steps, so that the CPU need not wait for a long write. */
#define DRAIN_STEPS 4
/* A copy of a running ring is made again if most of it was overwritten meanwhile. */
#define COPY_ATTEMPTS 3

static bool is_mapped(const struct rings *rings, u64 cpu)
{
	vec_for_each(ring, &rings->list)
		if (ring->caps.cpu == cpu)
			return true;
	return false;
}

int rings_refresh(struct rings *rings)
{
	struct module_device *device = rings->device;
	struct simple_pt_status status;

	module_list_cpus(device);
	vec_for_each(caps, &device->cpus) {
		void *bytes;

		if (is_mapped(rings, caps->cpu) || module_status(device, caps->cpu, &status))
			continue;
		bytes = mmap(NULL, status.buffer_size, PROT_READ, MAP_SHARED, device->fd,
			     (off_t)status.mmap_offset);
		if (bytes == MAP_FAILED)
			return fail("cannot map the ring of CPU %llu: %m", caps->cpu);
		/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): no items means no capacity */
		*vec_push(&rings->list) =
			(struct ring){ .caps = *caps, .size = status.buffer_size, .bytes = bytes };
	}
	return 0;
}

void rings_free(struct rings *rings)
{
	vec_for_each(ring, &rings->list) {
		munmap((void *)ring->bytes, ring->size);
		free(ring->copy);
	}
	vec_free(&rings->list);
}

static int find_piece(const struct rings *rings, const struct ring *ring, bool flush,
		      struct simple_pt_read *piece)
{
	*piece = (struct simple_pt_read){
		.size = sizeof(*piece),
		.cpu = ring->caps.cpu,
		.flags = flush ? SIMPLE_PT_READ_FLUSH : 0,
		.position = ring->position,
	};
	if (ioctl(rings->device->fd, SIMPLE_PT_READ, piece))
		return fail("cannot read the ring of CPU %llu: %m", ring->caps.cpu);
	return 0;
}

static void add_stream(struct rings *rings, const struct ring *ring, struct capture_writer *capture,
		       const char *file)
{
	const struct simple_pt_caps *caps = &ring->caps;
	struct simple_pt_status status;
	struct stream_info stream;

	module_status(rings->device, caps->cpu, &status);
	stream = module_stream(caps, status.control, file);
	capture_add_stream(capture, &stream);
	for (size_t i = 0; i < SIMPLE_PT_MAX_RANGES; i++) {
		const struct simple_pt_range *range = &rings->config->ranges[i];

		if (range->action == SIMPLE_PT_RANGE_FILTER && !range->flags)
			capture_add_filter(capture, &(struct address_filter){ file, range->first,
									      range->last });
	}
	rings->totals.streams++;
}

/* @bytes are the first @size of @piece. */
static int append(struct rings *rings, struct ring *ring, struct capture_writer *capture,
		  const struct simple_pt_read *piece, const u8 *bytes, u64 size)
{
	__autofree char *file = xasprintf("cpu%llu" CAPTURE_STREAM_SUFFIX, ring->caps.cpu);
	bool wrapped = piece->loss & SIMPLE_PT_LOSS_OVERWRITTEN;

	if (!ring->has_stream)
		add_stream(rings, ring, capture, file);
	ring->has_stream = true;
	if (piece->loss) {
		capture_add_break(
			capture,
			&(struct stream_break){
				.file = file,
				.offset = ring->saved,
				.lost = piece->loss & SIMPLE_PT_LOSS_UNCOUNTED ? 0 : piece->lost,
				.cause = wrapped ? "wrap" : "overrun",
			});
		/* If spt is killed, no trace may be on the disk without the mark before it. */
		capture_flush(capture);
	}
	if (piece->loss & SIMPLE_PT_LOSS_FULL) {
		rings->totals.overruns++;
		rings->totals.lost += piece->lost;
	}
	rings->totals.wrapped += wrapped;
	rings->totals.bytes += size;
	ring->saved += size;
	return capture_append(capture, file, bytes, size);
}

static int drain(struct rings *rings, struct ring *ring, struct capture_writer *capture, bool flush)
{
	struct simple_pt_read piece;

	/* A lap at most, so that a busy CPU does not starve the others. */
	for (u64 limit = ring->position + ring->size; ring->position <= limit; flush = false) {
		u64 offset, size;

		if (find_piece(rings, ring, flush, &piece))
			return -1;
		/* A pause before the first byte only puts off the beginning. */
		if (!piece.start && piece.loss & SIMPLE_PT_LOSS_PAUSED && !piece.lost)
			piece.loss = 0;
		if (piece.start == piece.end && !piece.loss)
			break;
		offset = piece.start % ring->size;
		size = min(piece.end - piece.start, ring->size - offset);
		size = min(size, ring->size / DRAIN_STEPS);
		if (append(rings, ring, capture, &piece, ring->bytes + offset, size))
			return -1;
		ring->position = piece.start + size;
	}
	return 0;
}

int rings_drain(struct rings *rings, struct capture_writer *capture, bool flush)
{
	vec_for_each(ring, &rings->list)
		if (drain(rings, ring, capture, flush))
			return -1;
	return 0;
}

static int copy_ring(struct rings *rings, struct ring *ring)
{
	struct simple_pt_read *piece = &ring->piece, after;
	u64 size, offset, first, spoiled;

	if (find_piece(rings, ring, true, piece))
		return -1;
	size = piece->end - piece->start;
	offset = piece->start % ring->size;
	first = min(size, ring->size - offset);
	ring->copy = xreallocarray(ring->copy, size + 1, 1);
	memcpy(ring->copy, ring->bytes + offset, first);
	memcpy(ring->copy + first, ring->bytes, size - first);
	if (find_piece(rings, ring, true, &after))
		return -1;

	spoiled = min(after.start - piece->start, size);
	if (spoiled) {
		memmove(ring->copy, ring->copy + spoiled, size - spoiled);
		piece->start += spoiled;
		piece->lost += spoiled;
		piece->loss |= SIMPLE_PT_LOSS_OVERWRITTEN;
	}
	return spoiled > size / 2;
}

int rings_copy(struct rings *rings)
{
	if (rings_refresh(rings))
		return -1;
	vec_for_each(ring, &rings->list) {
		int again = 1;

		for (int attempt = 0; again > 0 && attempt < COPY_ATTEMPTS; attempt++)
			again = copy_ring(rings, ring);
		if (again < 0)
			return -1;
	}
	return 0;
}

u64 ring_copy_time(const struct ring *ring)
{
	struct stream stream = { .bytes = { ring->copy, ring->piece.end - ring->piece.start } };
	struct span span = { &stream, 0, stream.bytes.size };
	u64 ticks;

	span.start = pt_protocol.find_sync(span);
	if (span.start == span.end)
		return U64_MAX;
	return pt_protocol.sync_time(span, &ticks) ? ticks : 0;
}

void rings_write_copies(struct rings *rings, struct capture_writer *capture)
{
	vec_for_each(ring, &rings->list) {
		u64 size = ring->piece.end - ring->piece.start;

		if (size || ring->piece.loss)
			append(rings, ring, capture, &ring->piece, ring->copy, size);
	}
}

void rings_pass_copies(struct rings *rings)
{
	vec_for_each(ring, &rings->list)
		ring->position = ring->piece.end;
}

static bool should_trace(const struct rings *rings, u64 cpu)
{
	static const u64 none[SIMPLE_PT_MAX_CPUS / 64];
	const u64 *cpus = rings->config->cpus;
	bool is_online = !ioctl(rings->device->fd, SIMPLE_PT_SET_CPU, cpu);

	return is_online && (cpus[cpu / 64] & BIT(cpu % 64) || !memcmp(cpus, none, sizeof(none)));
}

static void report_missing_trace(const struct rings *rings, u64 cpu, struct capture_writer *capture)
{
	struct simple_pt_status status;

	if (module_status(rings->device, cpu, &status) && should_trace(rings, cpu))
		capture_warn(capture, "CPU %llu was not traced; the kernel log says why", cpu);
	if (status.interruptions)
		capture_warn(capture,
			     "CPU %llu went untraced %llu time%s because something else, such as "
			     "perf or a virtual machine, had the trace hardware",
			     cpu, status.interruptions, plural(status.interruptions));
	if (status.errors)
		capture_warn(capture, "CPU %llu lost trace to %llu hardware error%s", cpu,
			     status.errors, plural(status.errors));
}

void rings_conclude(struct rings *rings, struct capture_writer *capture)
{
	const struct ring_totals *totals = &rings->totals;

	vec_for_each(caps, &rings->device->cpus)
		report_missing_trace(rings, caps->cpu, capture);
	if (totals->overruns)
		capture_warn(capture,
			     "spt fell behind %u time%s and lost %llu bytes of trace; raise "
			     "--buffer-size, write to a faster disk or trace less",
			     totals->overruns, plural(totals->overruns), totals->lost);
	vec_for_each(ring, &rings->list) {
		ring->has_stream = false;
		ring->saved = 0;
	}
}

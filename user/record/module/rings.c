// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/capture/capture.h"
#include "lib/protocol/ntrace/ntrace.h"
#include "lib/format/perf/clock.h"
#include "lib/protocol/pt/packet.h"
#include "lib/protocol/pt/pt.h"
#include "record/module/ntrace-stream.h"
#include "record/module/rings.h"

/* Room is handed back to a stream in steps, so that the CPU need not wait for a long write. */
#define DRAIN_STEPS 4
/* A copy of a running ring is made again if most of it was overwritten meanwhile. */
#define COPY_ATTEMPTS 3

static bool is_mapped(const struct rings *rings, const struct simple_pt_caps *caps)
{
	vec_for_each(ring, &rings->list)
		if (module_same_ring(&ring->caps, caps))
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

		if (is_mapped(rings, caps) || module_status(device, caps->cpu, &status))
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

static char *file_name(const struct ring *ring)
{
	if (ring->caps.shared_sink)
		return xasprintf("sink-%llx" CAPTURE_STREAM_SUFFIX, ring->caps.shared_sink);
	return xasprintf("cpu%llu" CAPTURE_STREAM_SUFFIX, ring->caps.cpu);
}

static struct stream_info describe_stream(const struct rings *rings, const struct ring *ring,
					  const char *file)
{
	struct simple_pt_status status;
	struct stream_info stream;

	module_status(rings->device, ring->caps.cpu, &status);
	stream = module_stream(&ring->caps, status.control, file);
	if (!(rings->config->flags & SIMPLE_PT_TIMESTAMPS))
		stream.ntrace.timestamps = false;
	return stream;
}

/* Instants on the trace's clock and the sideband's, the last being now. Returns how many. */
static size_t read_clock_pairs(const struct rings *rings, const struct ring *ring, const char *file,
			       struct clock_pair pairs[2])
{
	struct simple_pt_state state;

	if (ring->caps.protocol != SIMPLE_PT_PROTOCOL_INTEL_PT)
		return ntrace_stream_read_clock(rings->device, &ring->caps, file, pairs) ? 2 : 0;
	if (module_state(rings->device, &state) || !needs_clock_pair(state.now))
		return 0;
	pairs[0] = (struct clock_pair){ file, state.now, state.now };
	return 1;
}

/* The first pair is added only with the stream. */
static void add_clock_pairs(const struct rings *rings, const struct ring *ring,
			    struct capture_writer *capture, bool first)
{
	__autofree char *file = file_name(ring);
	struct clock_pair pairs[2];
	size_t count = read_clock_pairs(rings, ring, file, pairs);

	for (size_t i = !first; i < count; i++)
		capture_add_clock_pair(capture, &pairs[i]);
}

static void add_cpus(struct rings *rings, const struct ring *ring, struct capture_writer *capture,
		     const char *file)
{
	struct simple_pt_status status;

	vec_for_each(caps, &rings->device->cpus) {
		if (!module_same_ring(&ring->caps, caps) ||
		    module_status(rings->device, caps->cpu, &status))
			continue;
		if (caps->shared_sink)
			capture_add_hart(capture, &(struct stream_hart){ file, caps->cpu,
									 caps->source_id, 0 });
		rings->totals.streams++;
	}
}

static void add_stream(struct rings *rings, const struct ring *ring, struct capture_writer *capture,
		       const char *file)
{
	struct stream_info stream = describe_stream(rings, ring, file);

	capture_add_stream(capture, &stream);
	add_cpus(rings, ring, capture, file);
	add_clock_pairs(rings, ring, capture, true);
	for (size_t i = 0; i < SIMPLE_PT_MAX_RANGES; i++) {
		const struct simple_pt_range *range = &rings->config->ranges[i];

		if (range->action == SIMPLE_PT_RANGE_FILTER && !range->flags)
			capture_add_filter(capture, &(struct address_filter){ file, range->first,
									      range->last });
	}
}

/* @bytes are the first @size of @piece. */
static int append(struct rings *rings, struct ring *ring, struct capture_writer *capture,
		  const struct simple_pt_read *piece, const u8 *bytes, u64 size)
{
	__autofree char *file = file_name(ring);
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
	vec_for_each(ring, &rings->list) {
		if (drain(rings, ring, capture, flush))
			return -1;
		if (flush && ring->has_stream)
			add_clock_pairs(rings, ring, capture, false);
	}
	return 0;
}

static void drop_from_copy(struct ring *ring, u64 count)
{
	struct simple_pt_read *piece = &ring->piece;

	if (!count)
		return;
	piece->start += count;
	piece->lost += count;
	piece->loss |= SIMPLE_PT_LOSS_OVERWRITTEN;
	memmove(ring->copy, ring->copy + count, piece->end - piece->start);
}

static int copy_ring(struct rings *rings, struct ring *ring)
{
	struct simple_pt_read *piece = &ring->piece, after;
	u64 size, offset, first, spoiled;
	u8 *copy;

	if (find_piece(rings, ring, true, piece))
		return -1;
	size = piece->end - piece->start;
	offset = piece->start % ring->size;
	first = min(size, ring->size - offset);
	copy = realloc(ring->copy, size + 1);
	if (!copy)
		return fail("out of memory for a copy of %s of trace; " MORE_MEMORY,
			    size_text(size).text);
	ring->copy = copy;
	memcpy(ring->copy, ring->bytes + offset, first);
	memcpy(ring->copy + first, ring->bytes, size - first);
	if (find_piece(rings, ring, true, &after))
		return -1;

	spoiled = min(after.start - piece->start, size);
	drop_from_copy(ring, spoiled);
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

bool rings_disown_before(struct rings *rings, u64 cpu, u64 time)
{
	vec_for_each(ring, &rings->list) {
		if (ring->caps.cpu == cpu && ring->caps.protocol == SIMPLE_PT_PROTOCOL_INTEL_PT) {
			ring->first_time = time;
			return true;
		}
	}
	return false;
}

u64 ring_trim_copy(const struct rings *rings, struct ring *ring)
{
	struct clock_pair pairs[2];
	struct stream stream = {
		.info = describe_stream(rings, ring, NULL),
		.bytes = { ring->copy, ring->piece.end - ring->piece.start },
		.clock.items = pairs,
	};
	bool is_pt = ring->caps.protocol == SIMPLE_PT_PROTOCOL_INTEL_PT;
	const struct protocol *protocol = is_pt ? &pt_protocol : &ntrace_protocol;
	struct span span = { &stream, 0, stream.bytes.size };
	bool too_old = false;
	u64 ticks;

	stream.clock.count = read_clock_pairs(rings, ring, NULL, pairs);
	for (; (span.start = protocol->find_sync(span)) < span.end; span.start += PT_PSB_SIZE) {
		/* In a shared ring, one hart's messages may come long after another's of the same time. */
		bool is_dated = !ring->caps.shared_sink && protocol->sync_time(span, &ticks);
		u64 time = is_dated ? stream_time(&stream, ticks) : 0;

		if (time >= ring->first_time) {
			drop_from_copy(ring, too_old ? span.start : 0);
			return time;
		}
		too_old = true;
	}
	drop_from_copy(ring, too_old ? span.end : 0);
	return U64_MAX;
}

bool rings_have_trace(const struct rings *rings)
{
	vec_for_each(ring, &rings->list)
		if (ring->piece.end)
			return true;
	return false;
}

bool rings_have_new_trace(const struct rings *rings)
{
	vec_for_each(ring, &rings->list)
		if (ring->piece.end > ring->position)
			return true;
	return false;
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

	return module_is_online(rings->device, cpu) &&
	       (cpus[cpu / 64] & BIT(cpu % 64) || !memcmp(cpus, none, sizeof(none)));
}

static bool is_listed(const struct module_device *device, u64 cpu)
{
	vec_for_each(caps, &device->cpus)
		if (caps->cpu == cpu)
			return true;
	return false;
}

static void report_ring(const struct rings *rings, const struct ring *ring,
			struct capture_writer *capture)
{
	const struct simple_pt_caps *caps = &ring->caps;
	struct simple_pt_status status;

	module_status(rings->device, caps->cpu, &status);
	if (status.overflows)
		capture_warn(
			capture,
			"the sink of CPU %llu went round %llu time%s before it could be emptied; "
			"the trace shows that as overflows",
			caps->cpu, status.overflows, plural(status.overflows));
	if (ring->has_stream && caps->protocol == SIMPLE_PT_PROTOCOL_N_TRACE && !caps->clock_bits)
		capture_warn(
			capture,
			"the encoder of CPU %llu has no timestamps, so its threads and mappings "
			"are unknown; to decode a program, name it with --elf",
			caps->cpu);
}

/* Broadwell cannot trace while VMX is on, and KVM turns that on as it loads. */
static bool is_kept_out_by_kvm(const struct module_device *device)
{
	const struct simple_pt_caps *caps = device->cpus.items;

	return caps->protocol == SIMPLE_PT_PROTOCOL_INTEL_PT &&
	       !(caps->features & SIMPLE_PT_HAS_IP_FILTER) &&
	       !access("/sys/module/kvm_intel", F_OK);
}

static void report_missing_trace(const struct rings *rings, u64 cpu, struct capture_writer *capture)
{
	struct simple_pt_status status;

	if (module_status(rings->device, cpu, &status) && should_trace(rings, cpu))
		capture_warn(capture, "CPU %llu was not traced; %s says why", cpu,
			     is_listed(rings->device, cpu) ? "the kernel log" : "'spt info'");
	if (status.interruptions)
		capture_warn(
			capture,
			"CPU %llu went untraced %llu time%s because something else, such as "
			"perf or a virtual machine, had the trace hardware%s",
			cpu, status.interruptions, plural(status.interruptions),
			is_kept_out_by_kvm(rings->device) ?
				"; on this CPU KVM does so even with no guest: unload kvm_intel, or boot with kvm.enable_virt_at_load=0" :
				"");
	if (status.errors)
		capture_warn(capture, "CPU %llu lost trace to %llu hardware error%s", cpu,
			     status.errors, plural(status.errors));
}

void rings_conclude(struct rings *rings, struct capture_writer *capture)
{
	const struct ring_totals *totals = &rings->totals;

	module_warn(rings->device, capture);
	for (int cpu = 0, nr_cpus = get_nprocs_conf(); cpu < nr_cpus; cpu++)
		report_missing_trace(rings, cpu, capture);
	if (totals->overruns)
		capture_warn(capture,
			     "spt fell behind %u time%s and lost %llu bytes of trace; raise "
			     "--buffer-size, write to a faster disk or trace less",
			     totals->overruns, plural(totals->overruns), totals->lost);
	vec_for_each(ring, &rings->list) {
		report_ring(rings, ring, capture);
		ring->has_stream = false;
		ring->saved = 0;
	}
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <pthread.h>

#include "lib/protocol/pt/guests.h"
#include "lib/protocol/pt/sync.h"

/* The clock starts at this made-up time until the host's first TSC. It is far from wrapping. */
#define PROVISIONAL_TIME BIT(55)

/* Kept in stream.survey. */
struct survey {
	bool is_inside_guest;
	size_t count;
	struct pt_guest_sync items[]; /* by offset */
};

struct status_packets {
	bool has_tsc;
	bool has_pip;
	bool has_vmcs;
	bool has_fup;
	bool is_non_root;
	u64 tsc;
};

struct surveyor {
	VEC(struct pt_guest_sync) syncs;
	struct pt_clock clock;
	bool in_guest;
	bool has_root;
	bool has_non_root;
	bool ignores_tsc;
	u64 host_tsc; /* of the last sync point that was the host's, or 0 */
	u64 earlier_host_tsc;
	size_t enabled_at; /* the offset of the last TIP.PGE, or 0 if the host may have run since */
	/*
	 * Once KVM is loaded every PSB+ has a VMCS, even if no guest runs. To save time, a host's
	 * interval is read only if the next one needs its clock. This is the last one skipped.
	 */
	struct span skipped;
	/* Until a host TSC follows the last break, the syncs from this one on have made-up times. */
	bool is_provisional;
	size_t first_provisional;
};

static struct status_packets read_status_packets(struct span span)
{
	struct pt_reader reader = pt_reader_for(span);
	struct status_packets status = {};
	struct pt_packet packet;

	reader.at += PT_PSB_SIZE;
	while (reader.at < reader.end && !pt_read_packet(&reader, &packet) &&
	       !(BIT(packet.kind) &
		 (PT_FLOW_PACKETS | BIT(PT_PSBEND) | BIT(PT_OVF) | BIT(PT_PSB)))) {
		if (packet.kind == PT_TSC && !status.has_tsc) {
			status.has_tsc = true;
			status.tsc = packet.value;
		} else if (packet.kind == PT_PIP) {
			status.has_pip = true;
			status.is_non_root = packet.detail;
		}
		status.has_vmcs |= packet.kind == PT_VMCS;
		status.has_fup |= packet.kind == PT_FUP;
	}
	return status;
}

/* The host's first TSC after a break turns the made-up times before it into real ones. */
static void settle_provisional_times(struct surveyor *surveyor, u64 ticks)
{
	u64 shift = ticks - surveyor->clock.ticks;

	for (size_t i = surveyor->first_provisional; i < surveyor->syncs.count; i++) {
		struct pt_clock_state *state = &surveyor->syncs.items[i].host_clock;

		state->is_set = (s64)(state->ticks + shift) >= 0;
		state->ticks += shift;
		state->aligned_ticks += shift;
	}
	surveyor->is_provisional = false;
}

static void take_packet(struct surveyor *surveyor, const struct pt_packet *packet)
{
	struct pt_clock *clock = &surveyor->clock;

	if (packet->kind == PT_PIP) {
		surveyor->in_guest = packet->detail;
		*(packet->detail ? &surveyor->has_non_root : &surveyor->has_root) = true;
	}
	if (packet->kind == PT_PIP || packet->kind == PT_PSBEND)
		surveyor->ignores_tsc = surveyor->in_guest;
	if (packet->kind == PT_TSC && !surveyor->ignores_tsc) {
		if (surveyor->is_provisional)
			settle_provisional_times(surveyor, packet->value);
		/* Let the clock go back, or one damaged TSC would stop it for good. */
		clock->ticks = 0;
	}
	/* Skip a guest's TSC and TMA, except for one TMA to start a clock whose time is made up. */
	if (surveyor->ignores_tsc &&
	    (packet->kind == PT_TSC ||
	     (packet->kind == PT_TMA && (!surveyor->is_provisional || clock->mtc_mask))))
		return;
	pt_clock_update(clock, packet, false);
}

/* Runs the clock through @interval. If that begins in a guest, @sync is to get the host's time. */
static void read_interval(struct surveyor *surveyor, struct span interval,
			  struct pt_guest_sync *sync)
{
	struct pt_reader reader = pt_reader_for(interval);
	struct pt_packet packet;

	surveyor->ignores_tsc = sync;
	if (!sync)
		surveyor->enabled_at = 0;
	while (reader.at < reader.end && !pt_read_packet(&reader, &packet)) {
		take_packet(surveyor, &packet);
		if (packet.kind == PT_TIP_PGE)
			surveyor->enabled_at =
				reader.at - packet.size - interval.stream->bytes.data;
		else if (packet.kind == PT_TIP_PGD || packet.kind == PT_OVF)
			surveyor->enabled_at = 0;
		if (!sync || (packet.kind != PT_PSBEND && packet.kind != PT_OVF))
			continue;
		sync->host_clock = pt_clock_save(&surveyor->clock);
		sync->host_clock.is_set = !surveyor->is_provisional;
		sync = NULL;
	}
}

static void read_skipped(struct surveyor *surveyor)
{
	if (surveyor->skipped.stream)
		read_interval(surveyor, surveyor->skipped, NULL);
	surveyor->skipped.stream = NULL;
}

/*
 * A PSB+ has no PIP unless the kernel is traced and the CPU runs traced code. But a guest's TSC
 * mostly counts from its boot, and so is far behind the host's. It must be behind the host's last
 * two, since one of them may be damaged.
 */
static bool is_behind(const struct surveyor *surveyor, const struct status_packets *status)
{
	return status->has_vmcs && !status->has_pip && status->has_tsc &&
	       status->tsc + PT_MAX_OVERSHOOT < min(surveyor->host_tsc, surveyor->earlier_host_tsc);
}

/* For a PSB+ that is a guest's. Neither an entry nor an exit can happen within traced user code. */
static enum pt_guest_flow flow_after(const struct surveyor *surveyor,
				     const struct status_packets *status)
{
	/* If the stream has PIPs, the kernel is traced, and the exit will bring one. */
	if (status->has_pip || surveyor->has_root || surveyor->has_non_root)
		return PT_GUEST_UNTIL_EXIT;
	return status->has_fup && surveyor->enabled_at ? PT_GUEST_UNTIL_DISABLE : PT_FLOW_UNKNOWN;
}

static void take_interval(struct surveyor *surveyor, struct span interval)
{
	struct status_packets status = read_status_packets(interval);
	struct pt_guest_sync *sync = NULL;
	bool is_guests;

	/* A PSB+ without a PIP is in a guest if the last PIP said so. */
	if (!status.has_pip && (surveyor->has_root || surveyor->has_non_root))
		read_skipped(surveyor);
	is_guests = (status.has_pip ? status.is_non_root : surveyor->in_guest) ||
		    is_behind(surveyor, &status);
	if (!is_guests && status.has_tsc) {
		surveyor->earlier_host_tsc = surveyor->host_tsc ?: status.tsc;
		surveyor->host_tsc = status.tsc;
		if (!surveyor->is_provisional) {
			surveyor->has_root |= status.has_pip;
			surveyor->in_guest = false;
			surveyor->skipped = interval;
			return;
		}
	}
	read_skipped(surveyor);
	if (status.has_pip)
		surveyor->in_guest = status.is_non_root;
	if (is_guests) {
		sync = vec_push(&surveyor->syncs);
		*sync = (struct pt_guest_sync){
			interval.start, flow_after(surveyor, &status), surveyor->enabled_at, {}
		};
		surveyor->in_guest = sync->flow == PT_GUEST_UNTIL_EXIT;
	}
	read_interval(surveyor, interval, sync);
}

static void take_piece(struct surveyor *surveyor, struct span span)
{
	surveyor->in_guest = false;
	surveyor->is_provisional = true;
	surveyor->first_provisional = surveyor->syncs.count;
	surveyor->host_tsc = surveyor->earlier_host_tsc = 0;
	surveyor->enabled_at = 0;
	surveyor->skipped.stream = NULL;
	pt_clock_init(&surveyor->clock, &span.stream->info.pt);
	pt_clock_update(&surveyor->clock, &(struct pt_packet){ PT_TSC, .value = PROVISIONAL_TIME },
			false);
	for (span.start = pt_find_sync(span); span.start < span.end;) {
		size_t end = pt_next_sync(span);

		take_interval(surveyor, (struct span){ span.stream, span.start, end });
		release_behind(&span.stream->bytes, span.start, end);
		span.start = end;
	}
}

static struct survey *make_survey(const struct stream *stream)
{
	struct surveyor surveyor = {};
	struct span span = { stream, 0, 0 };
	struct survey *survey;

	for (size_t i = 0; i <= stream->breaks.count; i++) {
		span.start = span.end;
		span.end = min(i < stream->breaks.count ? stream->breaks.items[i].offset : U64_MAX,
			       (u64)stream->bytes.size);
		take_piece(&surveyor, span);
	}
	survey = xcalloc(1, sizeof(*survey) + surveyor.syncs.count * sizeof(*survey->items));
	/* A host's trace has at least one root PIP, since the host must run to end the trace. */
	survey->is_inside_guest = surveyor.has_non_root && !surveyor.has_root;
	if (!survey->is_inside_guest)
		vec_for_each(sync, &surveyor.syncs)
			survey->items[survey->count++] = *sync;
	vec_free(&surveyor.syncs);
	return survey;
}

/* Few traces have guests, and the others must not pay for a second pass. */
static const struct survey *survey_of(const struct stream *stream)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

	pthread_mutex_lock(&lock);
	if (!stream->survey)
		((struct stream *)stream)->survey = make_survey(stream);
	pthread_mutex_unlock(&lock);
	return stream->survey;
}

static const struct pt_guest_sync *find_guest_sync(const struct stream *stream, size_t offset)
{
	const struct survey *survey = survey_of(stream);
	const VEC(const struct pt_guest_sync) all = { survey->items, survey->count, 0 };
	size_t index = vec_partition_point(&all, item, item->offset < offset);

	return index < all.count && all.items[index].offset == offset ? &all.items[index] : NULL;
}

struct pt_status pt_read_status(struct span span)
{
	struct status_packets packets = read_status_packets(span);
	struct pt_status status = { packets.has_tsc, packets.tsc, NULL };

	if (packets.has_pip ? packets.is_non_root : packets.has_vmcs)
		status.guest = find_guest_sync(span.stream, span.start);
	if (status.guest) {
		status.has_tsc &= status.guest->host_clock.is_set;
		status.tsc = status.guest->host_clock.ticks;
	}
	return status;
}

size_t pt_find_guest_enable(struct span interval)
{
	const struct pt_guest_sync *next = find_guest_sync(interval.stream, interval.end);

	return next && next->flow == PT_GUEST_UNTIL_DISABLE ? next->enabled_at : 0;
}

bool pt_is_guest_pip(const struct stream *stream, const struct pt_packet *packet)
{
	return packet->kind == PT_PIP && packet->detail && !survey_of(stream)->is_inside_guest;
}

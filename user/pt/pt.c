// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Intel Processor Trace as a protocol. */
#include "pt/clock.h"
#include "pt/listing.h"
#include "pt/parse.h"
#include "pt/pt.h"
#include "pt/sync.h"

#define BUS_HZ 100000000

#define SHORT_TNT_BITS 6
#define LONG_TNT_BITS  47
/* How much of a stream is read to learn its habits. */
#define PROBE_SIZE  (64 * KIB)
#define PROBED_MTCS 64

static bool sync_time(struct span span, u64 *ticks)
{
	struct pt_reader reader = pt_reader_for(span);
	struct pt_packet packet;

	reader.at += PT_PSB_SIZE;
	while (reader.at < reader.end && !pt_read_packet(&reader, &packet)) {
		if (packet.kind == PT_TSC) {
			*ticks = packet.value;
			return true;
		}
		if (packet.kind == PT_PSBEND || packet.kind == PT_OVF || packet.kind == PT_PSB)
			break;
	}
	return false;
}

static u64 clock_hz(const struct stream *stream)
{
	return stream->info.nom_freq * BUS_HZ;
}

/*
 * Skylake sends its pending branch bits ahead of an MTC, so there most TNTs before one are not full.
 * The SDM does not promise that. If most are full, an MTC overtakes what would fill the next TNT.
 */
static u32 held_bits(const struct stream *stream)
{
	struct span span = { stream, 0, stream->bytes.size };
	u32 capacity = SHORT_TNT_BITS, last_bits = 0, nr_full = 0, nr_partial = 0;
	struct pt_reader reader;
	struct pt_packet packet;

	span.start = pt_find_sync(span);
	span.end = min(span.end, span.start + (size_t)PROBE_SIZE);
	reader = pt_reader_for(span);
	while (reader.at < reader.end && nr_full + nr_partial < PROBED_MTCS &&
	       !pt_read_packet(&reader, &packet)) {
		if (packet.kind == PT_TNT_64)
			capacity = LONG_TNT_BITS;
		if (packet.kind == PT_MTC) {
			nr_full += last_bits == capacity;
			nr_partial += last_bits && last_bits < capacity;
		}
		if (packet.kind == PT_TNT_8 || packet.kind == PT_TNT_64)
			last_bits = packet.detail;
		else if (packet.kind != PT_PAD && packet.kind != PT_CYC)
			last_bits = 0;
	}
	return nr_full > nr_partial && !stream->info.in_order ? capacity - 1 : 0;
}

static size_t find_bit(struct span span, u32 bits)
{
	struct pt_reader reader = pt_reader_for(span);
	struct pt_packet packet;
	size_t offset;

	for (offset = span.start; offset < span.end; offset += packet.size) {
		if (pt_read_packet(&reader, &packet))
			break;
		if (packet.kind != PT_TNT_8 && packet.kind != PT_TNT_64)
			continue;
		if (packet.detail > bits)
			break;
		bits -= packet.detail;
	}
	return offset;
}

static const char *const clock_problems[] = {
	[PT_NO_MTC_FREQ] =
		"its MTC packets are unused, because their frequency is unknown; give --mtc-freq",
	[PT_NO_TSC_RATIO] =
		"its MTC packets are unused, because the TSC to crystal ratio is unknown; give --tsc-ratio",
	[PT_NO_NOM_FREQ] =
		"its CYC packets give no time, because the nominal ratio is unknown; give --nom-freq",
	[PT_TSC_BEHIND] =
		"its time stands still, because a TSC packet is far behind the time before it; check the clock settings, or copy the trace again",
	NULL,
};

const struct protocol pt_protocol = {
	.name = "pt",
	.title = "Intel PT",
	.packet_names = pt_packet_names,
	.clock_problems = clock_problems,
	.find_sync = pt_find_sync,
	.sync_time = sync_time,
	.clock_hz = clock_hz,
	.held_bits = held_bits,
	.parse = pt_parse,
	.find_bit = find_bit,
	.visit_packets = pt_visit_packets,
};

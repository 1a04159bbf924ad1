// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Intel Processor Trace as a protocol. */
#include "pt/clock.h"
#include "pt/listing.h"
#include "pt/parse.h"
#include "pt/pt.h"
#include "pt/sync.h"

#define BUS_HZ 100000000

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
	.parse = pt_parse,
	.find_bit = find_bit,
	.visit_packets = pt_visit_packets,
};

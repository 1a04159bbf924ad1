// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Intel Processor Trace as a protocol. */
#include "lib/protocol/pt/clock.h"
#include "lib/protocol/pt/pt.h"
#include "lib/protocol/pt/sync.h"

#define BUS_HZ		100000000
#define RTIT_CTL_TSC_EN BIT(10)

#define SHORT_TNT_BITS 6
#define LONG_TNT_BITS  47
/* How much of a stream held_bits() examines. */
#define PROBE_SIZE	  (64 * KIB)
#define LEAST_PROBED_MTCS 8
#define MOST_PROBED_MTCS  256

static u64 clock_hz(const struct stream *stream)
{
	return stream->info.pt.nom_freq * BUS_HZ;
}

static u64 time_resolution(const struct stream *stream)
{
	const struct pt_settings *settings = &stream->info.pt;

	if (settings->mtc_freq < 0 || !settings->tsc_ratio_eax)
		return 0;
	return mul_div(BIT(settings->mtc_freq % 64), settings->tsc_ratio_ebx,
		       settings->tsc_ratio_eax);
}

static bool has_kernel_times(const struct stream_info *info)
{
	return !info->control || info->control & RTIT_CTL_TSC_EN;
}

static bool may_defer(const struct stream *stream)
{
	return !stream->info.pt.in_order;
}

static const char *apply(struct stream_info *info, struct setting setting)
{
	return pt_settings_apply(&info->pt, setting.name, setting.value);
}

/*
 * Returns how many branch bits an MTC may overtake. Skylake flushes its pending bits before an MTC,
 * so most of its MTCs follow a TNT that is not full. The SDM does not promise that. If few MTCs
 * follow such a TNT, this processor does not flush.
 */
static u32 held_bits(const struct stream *stream)
{
	struct span span = { stream, 0, stream->bytes.size };
	u32 capacity = SHORT_TNT_BITS, nr_mtcs = 0, nr_flushing = 0;
	struct pt_packet packet, last = {};
	struct pt_reader reader;

	if (stream->info.pt.in_order)
		return 0;
	span.start = pt_find_sync(span);
	span.end = min(span.end, span.start + (size_t)PROBE_SIZE);
	reader = pt_reader_for(span);
	while (reader.at < reader.end && nr_mtcs < MOST_PROBED_MTCS &&
	       !pt_read_packet(&reader, &packet)) {
		bool follows_bits = last.kind == PT_TNT_8 || last.kind == PT_TNT_64;

		if (packet.kind == PT_TNT_64)
			capacity = LONG_TNT_BITS;
		if (packet.kind == PT_MTC && (follows_bits || last.kind == PT_TIP)) {
			nr_mtcs++;
			nr_flushing += follows_bits && last.detail < capacity;
		}
		if (packet.kind != PT_PAD && packet.kind != PT_CYC)
			last = packet;
	}
	return nr_mtcs >= LEAST_PROBED_MTCS && nr_flushing * 4 < nr_mtcs ? capacity - 1 : 0;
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
	[PT_TSC_DAMAGED] =
		"a TSC packet is far from those before and after it, and is ignored; up to the next one, times are estimates",
	[PT_TSC_OF_GUEST] =
		"the CPU ran a virtual machine, whose code is not decoded and whose TSC packets are ignored",
	NULL,
};

const struct protocol pt_protocol = {
	.name = "pt",
	.title = "Intel PT",
	.isa = &x86_isa,
	.packet_names = pt_packet_names,
	.clock_problems = clock_problems,
	.time_behind = PT_TSC_BEHIND,
	.clock_option = "nom-freq",
	.time_spacing = "a sync point, every few KiB of trace",
	.setting_names = (const char *const[]){ PT_OPTIONS(SETTING_NAME), NULL },
	.apply = apply,
	.survey = pt_check_end_times,
	.find_sync = pt_find_sync,
	.sync_time = pt_sync_time,
	.clock_hz = clock_hz,
	.time_resolution = time_resolution,
	.has_kernel_times = has_kernel_times,
	.may_defer = may_defer,
	.held_bits = held_bits,
	.parse = pt_parse,
	.find_bit = find_bit,
	.visit_packets = pt_visit_packets,
};

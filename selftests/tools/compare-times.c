// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * compare-times TRACE MTC-FREQ EBX EAX NOM-FREQ
 *
 * For a trace that comes without its code. Takes the time of each enable and each disable, and
 * of each TIP of a branch, from spt's first pass and from libipt. Prints how many there are, and
 * the most ticks by which the two differ.
 */
#include <intel-pt.h>

#include "lib/base/message.h"
#include "lib/protocol/pt/pt.h"

struct sighting {
	u64 address; /* 0 for a disable */
	u64 ticks;
};

struct sightings {
	VEC(struct sighting) list;
};

static void ask_spt(const struct stream *stream, struct sightings *ours)
{
	struct span span = { stream, 0, stream->bytes.size };
	struct segment segment = {};
	size_t timestamp = 0;

	span.start = pt_protocol.find_sync(span);
	pt_protocol.parse(span, span.end, &segment);
	for (size_t i = 0; i < segment.trace_events.count; i++) {
		const struct trace_event *trace_event = &segment.trace_events.items[i];
		const struct control_event *control =
			is_target(trace_event) ? NULL :
						 &segment.controls.items[trace_event->control];

		while (timestamp + 1 < segment.timestamps.count &&
		       segment.timestamps.items[timestamp + 1].trace_event <= i)
			timestamp++;
		if (!control || control->kind == CONTROL_ENABLE || control->kind == CONTROL_DISABLE)
			*vec_push(&ours->list) =
				(struct sighting){ control ? control->ip : trace_event->target,
						   segment.timestamps.items[timestamp].ticks };
	}
	segment_free(&segment);
}

static void ask_libipt(const struct pt_config *config, struct sightings *theirs)
{
	struct pt_query_decoder *decoder = pt_qry_alloc_decoder(config);
	uint64_t address, ticks;
	int status = pt_qry_sync_forward(decoder, &address), taken;

	while (status >= 0) {
		struct pt_event event;

		if (status & pts_event_pending) {
			status = pt_qry_event(decoder, &event, sizeof(event));
			if (status >= 0 && event.type <= ptev_disabled)
				*vec_push(&theirs->list) = (struct sighting){
					event.type == ptev_enabled ? event.variant.enabled.ip : 0,
					event.tsc
				};
			continue;
		}
		status = pt_qry_cond_branch(decoder, &taken);
		if (status != -pte_bad_query)
			continue;
		status = pt_qry_indirect_branch(decoder, &address);
		if (status >= 0 && pt_qry_time(decoder, &ticks, NULL, NULL) >= 0)
			*vec_push(&theirs->list) = (struct sighting){ address, ticks };
	}
	if (status != -pte_eos)
		die("libipt: %s", pt_errstr(pt_errcode(status)));
	pt_qry_free_decoder(decoder);
}

int main(int argc, char **argv)
{
	struct sightings ours = {}, theirs = {};
	struct capture capture;
	struct pt_config config;
	struct stream *stream;
	long long worst = 0;

	capture_init(&capture);
	if (argc != 6 || capture_read_raw(&capture, argv[1], "pt"))
		die("usage: compare-times TRACE MTC-FREQ EBX EAX NOM-FREQ");
	stream = capture.streams.items;
	pt_config_init(&config);
	config.begin = (uint8_t *)stream->bytes.data;
	config.end = config.begin + stream->bytes.size;
	config.errata.bdm70 = 1;
	stream->info.pt.mtc_freq = config.mtc_freq = strtoul(argv[2], NULL, 0);
	stream->info.pt.tsc_ratio_ebx = config.cpuid_0x15_ebx = strtoul(argv[3], NULL, 0);
	stream->info.pt.tsc_ratio_eax = config.cpuid_0x15_eax = strtoul(argv[4], NULL, 0);
	stream->info.pt.nom_freq = config.nom_freq = strtoul(argv[5], NULL, 0);

	ask_spt(stream, &ours);
	ask_libipt(&config, &theirs);
	if (ours.list.count != theirs.list.count)
		die("spt has %zu addresses, libipt %zu", ours.list.count, theirs.list.count);
	for (size_t i = 0; i < ours.list.count; i++) {
		struct sighting our = ours.list.items[i], their = theirs.list.items[i];

		if (our.address != their.address)
			die("spt has %#llx where libipt has %#llx", our.address, their.address);
		worst = max(worst, llabs((s64)(our.ticks - their.ticks)));
	}
	printf("%zu %lld\n", ours.list.count, worst);
	vec_free(&ours.list);
	vec_free(&theirs.list);
	capture_free(&capture);
	return EXIT_SUCCESS;
}

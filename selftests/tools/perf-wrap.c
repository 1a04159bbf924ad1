// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * perf-wrap CAPTURE [PIECE-SIZE] > perf.data
 *
 * Wraps a capture of one thread as perf would have recorded it per thread and without time, so
 * that perf can be an oracle and a benchmark's peer.
 */
#include <string.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/capture/capture.h"
#include "record/perf/synthesize.h"

#define PMU_TYPE	  8
#define AUXTRACE_INTEL_PT 1
#define CONFIG_BRANCHES	  (BIT(0) | BIT(13))

static void put_settings(struct perf_writer *writer, const struct stream_info *stream)
{
	/* In perf's order. The masks say where each setting is in attr.config. */
	u64 settings[] = {
		AUXTRACE_INTEL_PT,
		PMU_TYPE,
		0 /* time shift */,
		1 /* time multiplier */,
		0 /* time zero */,
		0 /* has time zero */,
		BIT(10) /* TSC */,
		BIT(11) /* no RET compression */,
		0 /* has switches */,
		0 /* snapshot */,
		0 /* per CPU */,
		BIT(9) /* MTC */,
		0xf << 14 /* MTC frequency */,
		stream->pt.tsc_ratio_ebx,
		stream->pt.tsc_ratio_eax,
		BIT(1) /* CYC */,
		stream->pt.nom_freq,
		0 /* no filter */,
	};
	struct perf_event_header header = { PERF_RECORD_AUXTRACE_INFO, 0,
					    sizeof(header) + sizeof(settings) };

	perf_write_records(writer, &header, sizeof(header));
	perf_write_records(writer, settings, sizeof(settings));
}

static void put_sideband(struct perf_writer *writer, const struct capture *capture,
			 const char *directory)
{
	vec_for_each(event, &capture->events) {
		struct perf_sample who = { .pid = event->pid,
					   .tid = event->tid,
					   .cpumode = PERF_RECORD_MISC_USER };
		__autofree char *code =
			xasprintf("%s/" CAPTURE_CODE "/%s", directory, event->code ?: "");

		if (event->kind == SIDEBAND_EXEC)
			perf_write_comm(writer, &who, event->comm ?: "", true);
		else if (event->kind == SIDEBAND_MMAP && event->code)
			perf_write_mmap(writer, &who,
					&(struct perf_mapping){ event->address, event->length,
								event->offset, code, NULL });
	}
}

static void put_trace(struct perf_writer *writer, const struct stream *stream, u64 piece_size)
{
	for (u64 at = 0, size; (size = min(stream->bytes.size - at, piece_size)); at += size) {
		u64 padding = -size % sizeof(u64);
		struct perf_auxtrace_record record = {
			.header = { PERF_RECORD_AUXTRACE, 0, sizeof(record) },
			.size = size + padding,
			.offset = at,
			.tid = stream->info.tid,
			.cpu = -1,
		};

		perf_write_records(writer, &record, sizeof(record));
		perf_write_records(writer, stream->bytes.data + at, size);
		perf_write_records(writer, &(u64){ 0 }, padding);
	}
}

int main(int argc, char **argv)
{
	__autofree char *directory = argc > 1 ? realpath(argv[1], NULL) : NULL;
	struct perf_event event = {
		.attr = {
			.type = PMU_TYPE,
			.config = CONFIG_BRANCHES,
			.sample_period = 1,
			.sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_ADDR | PERF_SAMPLE_IDENTIFIER,
			.exclude_kernel = 1,
			.sample_id_all = 1,
		},
		.name = "intel_pt//u",
		.ids = { &(u64){ 1 }, 1, 1 },
	};
	struct perf_writer *writer;
	u64 piece_size = U64_MAX;
	struct capture capture;

	capture_init(&capture);
	if (!directory || (argc > 2 && !parse_u64(argv[2], 0, &piece_size)) ||
	    capture_read_directory(&capture, directory) || capture.streams.count != 1)
		die("usage: perf-wrap CAPTURE [PIECE-SIZE] > perf.data, for a capture with one stream");
	writer = perf_writer_start(STDOUT_FILENO, "standard output", &event, 1);
	if (!writer)
		give_up();
	put_settings(writer, &capture.streams.items->info);
	put_sideband(writer, &capture, directory);
	put_trace(writer, capture.streams.items, piece_size);
	capture_free(&capture);
	return perf_writer_finish(writer) ? EXIT_FAILURE : EXIT_SUCCESS;
}

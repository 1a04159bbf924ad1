/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the fuzz targets share. Each includes this once. */
#ifndef SPT_FUZZ_H
#define SPT_FUZZ_H

#include <assert.h>
#include <string.h>

#include "base/output.h"
#include "timeline/diagnose.h"
#include "views/views.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

/* A diagnosis decodes a trace thousands of times, so the linker lets most runs go without. */
static bool wants_diagnosis;

typeof(diagnose) __real_diagnose, __wrap_diagnose;

char *__wrap_diagnose(const struct gap_log *log, struct flow *flow, u64 nr_intervals)
{
	return wants_diagnosis ? __real_diagnose(log, flow, nr_intervals) : NULL;
}

/* A stream on the heap, where ASan sees a read past its end. */
static inline struct stream *add_stream(struct trace *trace, u8 model, const u8 *data, size_t size)
{
	struct stream *stream = capture_new_stream(&trace->capture, "fuzz");

	stream->info.protocol = "pt";
	stream->info.family = 6;
	stream->info.model = model;
	stream->bytes = (struct mapped_file){ data, size };
	return stream;
}

static inline void free_borrowed_trace(struct trace *trace)
{
	vec_for_each(stream, &trace->capture.streams)
		stream->bytes = (struct mapped_file){};
	trace_free(trace);
}

struct outcome {
	u64 instructions;
	u64 gaps;
	u64 lost_bytes;
};

/* Frees @view. */
static inline struct outcome run_view(const struct trace *trace, struct view *view, u64 from)
{
	struct timeline timeline = {
		.trace = trace,
		.selection = { .from = from, .to = U64_MAX },
		.nr_threads = 1,
		.view = view,
	};
	struct outcome outcome;

	timeline_run(&timeline);
	show_stat(&timeline, &(struct view_options){});
	gap_log_conclude(&timeline.gaps, timeline.totals.bytes);
	assert(timeline.gaps.skipped <= timeline.totals.bytes);
	outcome = (struct outcome){ timeline.totals.instructions, timeline.gaps.count,
				    timeline.gaps.skipped };
	timeline_free(&timeline);
	free(view);
	return outcome;
}

#endif

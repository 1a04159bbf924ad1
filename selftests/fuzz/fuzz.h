/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the fuzz targets share. Each includes this once. */
#ifndef SPT_FUZZ_H
#define SPT_FUZZ_H

#include <assert.h>
#include <string.h>
#include <sys/mman.h>

#include "console/output.h"
#include "lib/diagnose/diagnose.h"
#include "tools/views/views.h"

#define FUNCTION_SIZE 16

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
	stream->info.pt.family = 6;
	stream->info.pt.model = model;
	stream->bytes = (struct mapped_file){ data, size };
	return stream;
}

/* Its first half is functions, with names that give them each of the roles on a stack. */
static inline void add_code(struct image *image, const u8 *code, size_t size, u64 address)
{
	static const char *const names[] = { "f",	 "g",	    "f.cold",  "g@plt",
					     "__SCT__g", "_setjmp", "longjmp", "h" };
	__autoclose int fd = memfd_create("code", 0);
	__autofree char *path = xasprintf("/proc/self/fd/%d", fd);
	struct code_file *file;

	if (write_all(fd, code, size) || image_add_raw(image, path, address))
		abort();
	file = space_find(&image->everywhere, address)->file;
	file->symbols_loaded = true;
	for (u64 offset = 0; offset < size / 2; offset += FUNCTION_SIZE)
		*vec_push(&file->symbols) = (struct symbol){
			.offset = offset,
			.size = FUNCTION_SIZE,
			.name = xstrdup(names[offset / FUNCTION_SIZE % ARRAY_SIZE(names)]),
		};
}

static inline void free_borrowed_trace(struct trace *trace)
{
	vec_for_each(stream, &trace->capture.streams)
		if (!stream->whole)
			stream->bytes = (struct mapped_file){};
	vec_for_each(stream, &trace->shared)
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

static inline void prepare_and_list_packets(struct trace *trace)
{
	struct gap_log gaps = {};

	if (trace_prepare(trace))
		abort();
	show_packets(trace, NULL, &gaps);
	gap_log_free(&gaps);
}

/* Counts the trace, lists it in the view numbered @view (0 to 3), and demands that the two agree. */
static inline void count_and_list(const struct trace *trace, unsigned int view, bool diagnoses)
{
	/* Disassembly would fuzz LLVM. */
	static typeof(calls_view) *const views[] = { calls_view, branches_view, ips_view,
						     ips_view };
	struct outcome counted, listed;

	wants_diagnosis = diagnoses;
	counted = run_view(trace, NULL, 0);
	wants_diagnosis = false;
	listed = run_view(trace, views[view](&(struct view_options){}), 0);
	assert(!memcmp(&counted, &listed, sizeof(counted)));
}

#endif

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads a perf.data, decodes its trace, and lists and sums up its samples. */
#include <sys/mman.h>

#include "fuzz.h"
#include "lib/format/perf/reader.h"
#include "tools/views/samples.h"

static void show_all(const struct trace *trace, size_t variant)
{
	const struct selection all = { .to = U64_MAX };
	const struct report_options options = { .kind = variant % (REPORT_TREE + 1),
						.json = variant & 8 };
	u64 count = trace->capture.samples->count, reported;

	run_view(trace, variant & 16 ? calls_view(&(struct view_options){}) : NULL, 0);
	assert(show_samples(trace, &all, variant % (LIST_ADDRESSES + 1),
			    &(struct view_options){}) == count);
	show_sample_report(trace, &all, &options, &reported);
	assert(reported == count);
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	/* No file of this machine is read for code. */
	const struct perf_lookup lookup = { .symfs = ".", .has_kernel = true };
	__autoclose int fd = memfd_create("perf.data", 0);
	__autofree char *path = xasprintf("/proc/self/fd/%d", fd);
	struct trace trace;

	if (write_all(fd, data, size))
		abort();
	trace_init(&trace);
	if (!perf_read(&trace.capture, path, &lookup) && !trace_prepare(&trace))
		show_all(&trace, hash_bytes(data, size) >> 32);
	trace_free(&trace);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads and decodes a capture, which it makes in the working directory from parts of the input. */
#include <fcntl.h>
#include <sys/stat.h>

#include "fuzz.h"

#define SEPARATOR "\n--\n"

static void write_files(const u8 *data, const u8 *end)
{
	static const char *const files[] = { "manifest", "sideband", "case.trace", "code/program" };

	mkdir(CAPTURE_CODE, 0700);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		const u8 *stop = memmem(data, end - data, SEPARATOR, strlen(SEPARATOR)) ?: end;
		__autoclose int fd = open(files[i], O_WRONLY | O_CREAT, 0600);

		/* O_TRUNC would make some file systems write through to the disk. */
		if (write_all(fd, data, stop - data) || ftruncate(fd, stop - data))
			abort();
		data = stop == end ? end : stop + strlen(SEPARATOR);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct trace trace;

	write_files(data, data + size);
	trace_init(&trace);
	if (!capture_read_directory(&trace.capture, ".") && !trace_prepare(&trace)) {
		wants_diagnosis = size % 16 == 0;
		run_view(&trace, NULL, 0);
		wants_diagnosis = false;
		run_view(&trace, calls_view(&(struct view_options){}), size % 2 ? trace.origin : 0);
	}
	trace_free(&trace);
	return 0;
}

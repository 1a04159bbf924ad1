// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads and decodes a CoreSight snapshot, whose files it makes from parts of the input. */
#include <fcntl.h>
#include <sys/stat.h>

#include "fuzz.h"
#include "lib/format/snapshot/snapshot.h"

#define FOLDER	     "snapshot"
#define SEPARATOR    "\n--\n"
#define NR_INI_FILES 6

static void write_files(const u8 *data, const u8 *end)
{
	static const char *const files[] = {
		"snapshot.ini", "trace.ini", "core0.ini", "etm0.ini",
		"core1.ini",	"etm1.ini",  "code.bin",  "trace.bin"
	};

	mkdir(FOLDER, 0700);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		const u8 *stop = memmem(data, end - data, SEPARATOR, strlen(SEPARATOR)) ?: end;
		__autofree char *path = xasprintf(FOLDER "/%s", files[i]);
		__autoclose int fd = open(path, O_WRONLY | O_CREAT, 0600);

		/* O_TRUNC would make some file systems write through to the disk. */
		if (write_all(fd, data, stop - data) || ftruncate(fd, stop - data))
			abort();
		data = stop == end ? end : stop + strlen(SEPARATOR);
	}
}

/* A snapshot may name files anywhere, and none but its own should be read here. */
static bool may_leave_folder(const u8 *data, size_t size)
{
	for (int i = 0; i < NR_INI_FILES; i++) {
		const u8 *stop = memmem(data, size, SEPARATOR, strlen(SEPARATOR));
		size_t length = stop ? stop + strlen(SEPARATOR) - data : size;

		if (memchr(data, '/', length) || memchr(data, '\\', length))
			return true;
		data += length;
		size -= length;
	}
	return false;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct trace trace;

	if (may_leave_folder(data, size))
		return 0;
	write_files(data, data + size);
	trace_init(&trace);
	if (!snapshot_read(&trace.capture, FOLDER) && !trace_prepare(&trace))
		run_view(&trace, size % 2 ? calls_view(&(struct view_options){}) : NULL, 0);
	trace_free(&trace);
	return 0;
}

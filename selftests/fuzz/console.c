// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Reads a console log and decodes its dumps. A line that ends in '!' first gets its checksum. */
#include "lib/format/crash/console.h"
#include "fuzz.h"

unsigned int xcrc32(const unsigned char *bytes, int size, unsigned int initial);

static void write_log(FILE *log, const u8 *data, const u8 *end)
{
	for (const u8 *stop; data < end; data = stop + (stop < end)) {
		bool signs;

		stop = memchr(data, '\n', end - data) ?: end;
		signs = stop > data && stop[-1] == '!';
		fwrite(data, 1, stop - data - signs, log);
		if (signs)
			fprintf(log, "<%08x>", xcrc32(data, (int)(stop - data - 1), ~0U));
		fputc('\n', log);
	}
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	__autofree char *text = NULL;
	struct console console;
	size_t length;
	FILE *log = open_memstream(&text, &length);

	fputc('\n', log);
	write_log(log, data, data + size);
	fclose(log);
	log = fmemopen(text, length, "r");
	console_read(&console, log, "fuzz");
	fclose(log);
	vec_for_each(dump, &console.dumps) {
		struct last_request request = { branches_view, .kind = LIST_BRANCHES, .count = 3 };
		struct trace trace;

		trace_init(&trace);
		if (capture_add_dump(&trace.capture, *dump, "fuzz") && !trace_prepare(&trace))
			run_view(&trace, last_view(&request), 0);
		trace_free(&trace);
	}
	console_free(&console);
	return 0;
}

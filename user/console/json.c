// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "console/json.h"
#include "console/output.h"
#include "lib/base/alloc.h"
#include "lib/base/message.h"
#include "lib/base/text.h"

json_t *json_text(const char *text)
{
	__autofree char *copy = text ? xstrdup(text) : NULL;

	return copy ? json_string(make_printable(copy)) : json_null();
}

/* A line may be longer than the output's buffer. */
static int put_piece(const char *bytes, size_t size, void *unused)
{
	for (size_t i = 0; i < size; i++) {
		*output_end++ = bytes[i];
		if (output_end >= output_buffer + OUTPUT_BUFFER_SIZE)
			output_flush();
	}
	return 0;
}

void json_line(json_t *value)
{
	if (json_dump_callback(value, put_piece, NULL, JSON_COMPACT | JSON_REAL_PRECISION(9)))
		die("cannot make a line of JSON: out of memory");
	line_end(line_begin());
	json_decref(value);
}

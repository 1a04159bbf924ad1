// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Parses the input as a jitdump, and then as a map of its functions. */
#include <string.h>

#include "lib/capture/jitdump.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size);

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	static const u8 header[40] = { 'D', 'T', 'i', 'J', [8] = sizeof(header) };
	__autofree u8 *dump = xmemdup(header, sizeof(header), sizeof(header) + size);
	__autofree char *text = xmemdup(data, size, size + 1);
	struct jit_functions functions = {};

	memcpy(dump + sizeof(header), data, size);
	jitdump_parse(&functions, dump, sizeof(header) + size);
	perf_map_parse(&functions, &(struct lines){ .text = text, .rest = text });
	vec_for_each(function, &functions.list) {
		if (function->offset && function->size > sizeof(header) + size - function->offset)
			abort();
		if (function->name && strlen(function->name) > size)
			abort();
	}
	vec_free(&functions.list);
	return 0;
}

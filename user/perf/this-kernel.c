// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "perf/this-kernel.h"

/* Only variables of each CPU come before the text. */
#define MAX_LINES 20000

u64 find_kernel_symbol(const char *kallsyms, const char *name)
{
	__autofclose FILE *file = fopen(kallsyms, "re");
	__autofree char *line = NULL;
	size_t size = 0;

	for (int i = 0; file && i < MAX_LINES && getline(&line, &size, file) > 0; i++) {
		const char *space = strrchr(trim(line), ' ');

		if (space && !strcmp(space + 1, name))
			return strtoull(line, NULL, 16);
	}
	return 0;
}

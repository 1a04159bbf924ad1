// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "base/alloc.h"
#include "base/lines.h"
#include "base/message.h"
#include "base/text.h"

int lines_open(struct lines *lines, const char *name, int directory, const char *path, int flags)
{
	__cleanup(unmap_file) struct mapped_file file = {};
	const u8 *nul;

	if (map_file(directory, path, flags, &file))
		return fail("cannot read %s: %m", name);
	nul = file.size ? memchr(file.data, '\0', file.size) : NULL;
	if (nul)
		return fail("%s is not text: byte %td is zero; if it is UTF-16, save it as UTF-8",
			    name, nul - file.data);
	*lines = (struct lines){ .name = name, .text = xcalloc(file.size + 1, 1) };
	if (file.size)
		lines->rest = memcpy(lines->text, file.data, file.size);
	return 0;
}

char *lines_next(struct lines *lines)
{
	while (lines->rest) {
		char *line = lines->rest, *end = line + strcspn(line, "\r\n");

		lines->number++;
		lines->unterminated = !*end;
		lines->rest = *end ? end + 1 + has_prefix(end, "\r\n") : NULL;
		*end = '\0';
		line = trim(line);
		if (*line && *line != '#')
			return line;
	}
	return NULL;
}

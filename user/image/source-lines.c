// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwfl.h>
#include <fcntl.h>

#include "image/source-lines.h"

struct line_file {
	Dwfl *dwfl;
	Dwfl_Module *module; /* NULL if the file is not ELF */
	struct load_segments segments;
};

static struct line_file *open_lines(const struct code_file *file)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
	int fd = openat(file->directory, file->location, O_RDONLY | O_CLOEXEC);
	struct line_file *lines = xcalloc(1, sizeof(*lines));

	lines->dwfl = dwfl_begin(&callbacks);
	if (fd >= 0 && !code_file_segments(file, &lines->segments))
		lines->module =
			dwfl_report_elf(lines->dwfl, file->whole.name, file->path, fd, 0, true);
	if (lines->module)
		dwfl_report_end(lines->dwfl, NULL, NULL);
	else
		close_indirect(&fd);
	return lines;
}

static bool look_up(Dwfl_Module *module, u64 address, struct source_line *line)
{
	Dwarf_Addr bias = 0, start = 0;

	dwfl_module_getelf(module, &bias);
	line->path = dwfl_lineinfo(dwfl_module_getsrc(module, address + bias), &start,
				   &line->number, NULL, NULL, NULL);
	line->address = start - bias;
	return line->path;
}

bool source_line_at(struct source_lines *lines, const struct code_file *file, u64 offset,
		    struct source_line *line)
{
	size_t key = (size_t)file;
	void **slot = table_slot(&lines->files, &key, sizeof(key));
	struct line_file *known = *slot ?: open_lines(file);

	*slot = known;
	vec_for_each(segment, &known->segments.list)
		if (known->module && offset - segment->offset < segment->size)
			return look_up(known->module, offset - segment->offset + segment->address,
				       line);
	return false;
}

static void close_lines(void *pointer)
{
	struct line_file *lines = pointer;

	dwfl_end(lines->dwfl);
	vec_free(&lines->segments.list);
	free(lines);
}

void source_lines_free(struct source_lines *lines)
{
	table_free(&lines->files, close_lines);
}

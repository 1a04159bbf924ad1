/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Says which line of source an instruction came from. For one thread only. */
#ifndef SPT_IMAGE_SOURCE_LINES_H
#define SPT_IMAGE_SOURCE_LINES_H

#include "base/table.h"
#include "image/code-file.h"

/* All zeroes to begin with. */
struct source_lines {
	struct table files;
};

struct source_line {
	const char *path; /* as the compiler wrote it: not yet printable */
	int number;
	u64 address; /* at which the line's code begins, by the ELF file's own addresses */
};

/* A line, and the function that it is in if that was inlined at the next frame's line. */
struct source_frame {
	const char *path; /* from the folder that the compiler ran in, if it lies there */
	int number;
	const char *inlined; /* NULL in the last frame. Neither text is printable yet. */
};

struct source_stack {
	VEC(struct source_frame) frames; /* the innermost first */
};

/* Adds nothing to @stack where there is no debugging information. */
void source_stack_at(struct source_lines *lines, const struct code_file *file, u64 offset,
		     struct source_stack *stack);
/* Fails where there is no debugging information. */
bool source_line_at(struct source_lines *lines, const struct code_file *file, u64 offset,
		    struct source_line *line);
/* For those who read the debugging information themselves. NULL if the file is not ELF. */
struct Dwfl_Module *source_lines_module(struct source_lines *lines, const struct code_file *file);
void source_lines_free(struct source_lines *lines);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Says which line of source an instruction came from. For one thread only. */
#ifndef SPT_LIB_IMAGE_SOURCE_LINES_H
#define SPT_LIB_IMAGE_SOURCE_LINES_H

#include "lib/base/table.h"
#include "lib/image/code-file.h"
#include "lib/image/source-unit.h"

#define NO_LINES_REMEDY "compile with -g, or install the code's debug packages"

/* All zeroes to begin with. */
struct source_lines {
	struct table files;
	struct table short_names; /* by origin */
	bool has_explained;	  /* a notice has said why the lines of some file cannot be read */
	/* The user has not asked for lines, so their absence gets no notice. */
	bool is_quiet;
};

struct source_line {
	const char *path; /* as the compiler wrote it: not yet printable */
	int number;
	u64 address; /* where the line's code begins, as an address in the ELF file */
};

/* A source line. If it is in an inlined function, the next frame is the line that called that. */
struct source_frame {
	const char *path; /* relative to the compilation directory, if it is under that */
	int number;
	/* The inlined function; NULL in the last frame. Neither string is sanitised. */
	const char *inlined;
};

struct source_stack {
	VEC(struct source_frame) frames; /* the innermost first */
};

/* Adds nothing to @stack where there is no debugging information. */
void source_stack_at(struct source_lines *lines, const struct code_file *file, u64 offset,
		     struct source_stack *stack);
/* Returns an inlined function's name, shortened as in profiles if it is too long. */
const char *source_scope_name(struct source_lines *lines, const struct source_scope *scope);
/* Fails where there is no debugging information. */
bool source_line_at(struct source_lines *lines, const struct code_file *file, u64 offset,
		    struct source_line *line);

/* The line table's row for an instruction. Both addresses are the ELF file's own. */
struct source_row {
	const struct source_unit *unit;
	u64 address; /* of the instruction */
	u64 start;   /* of the row's code */
	struct source_spot spot;
};

/* Returns all zeroes where there is no debugging information. */
struct source_row source_row_at(struct source_lines *lines, const struct code_file *file,
				u64 offset);

static inline struct source_spot source_spot_at(struct source_lines *lines,
						const struct code_file *file, u64 offset)
{
	return source_row_at(lines, file, offset).spot;
}

/* NULL if there is none. Sets *@address to the ELF file's own address of @offset. */
const struct source_unit *source_unit_at(struct source_lines *lines, const struct code_file *file,
					 u64 offset, u64 *address);

/* Whether the program or library at @path is one that the system's packages install. */
bool is_from_distribution(const char *path);

struct unit_visitor {
	/* Sees only the name and the directory. */
	bool (*wants)(struct unit_visitor *visitor, const struct source_unit *unit);
	/* May change @unit. Its texts last as long as the source_lines. */
	void (*visit)(struct unit_visitor *visitor, struct source_unit *unit);
};

/* Goes through all that is known of @file, a unit at a time. */
void source_lines_visit(struct source_lines *lines, const struct code_file *file,
			struct unit_visitor *visitor);
void source_lines_free(struct source_lines *lines);

/*
 * Of the frames that source_stack_at() gives, finds the innermost one that is the user's own. Sets
 * *@frame to it and returns its index, or returns -1 if there is none.
 */
int own_frame_at(struct source_lines *lines, const struct code_file *file, u64 offset,
		 struct source_frame *frame);

#endif

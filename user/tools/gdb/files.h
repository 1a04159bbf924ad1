/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The files that gdb reads a program's symbols from, and where each of them lay. */
#ifndef SPT_TOOLS_GDB_FILES_H
#define SPT_TOOLS_GDB_FILES_H

#include "tools/gdb/search.h"

struct shown_file {
	const char *path; /* on this machine, in printable text */
	/* The address of its first segment; or, if it has none, that of each allocated section. */
	u64 base;
	struct addresses sections;
	/* The same for "add-symbol-file": what its addresses lack, or where a module's .text is. */
	u64 bias;
	u64 text;
};

/* A section of data. The trace does not tell what was in one that can be written to. */
struct data_range {
	u64 start;
	u64 size;
	const u8 *bytes; /* NULL for such a one */
};

struct shown_files {
	struct shown_file program; /* without a path if there is none */
	VEC(struct shown_file) libraries;
	VEC(struct data_range) data;
	struct period period; /* in which no code is replaced by other code */

	/* These last from one list to the next. */
	struct table paths;
	char *folder; /* for files that this machine lacks; NULL until there is one */
	VEC(char *) made;
};

/* @files are zeroed, or hold an earlier list. */
void files_list(struct shown_files *files, const struct scope *scope, const struct space *space,
		u64 time);
/* Also removes what it has made. */
void files_free(struct shown_files *files);

const struct data_range *files_find_data(const struct shown_files *files, u64 address);

#endif

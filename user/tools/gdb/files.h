/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The files that gdb reads a program's symbols from, and their load addresses. */
#ifndef SPT_TOOLS_GDB_FILES_H
#define SPT_TOOLS_GDB_FILES_H

#include "tools/gdb/search.h"

struct shown_file {
	const char *path; /* on this machine, in printable text */
	/* The first segment's address. A kernel module has none, so its sections are listed. */
	u64 base;
	struct addresses sections;
	/* For "add-symbol-file": the load bias, or the address of a kernel module's .text. */
	u64 bias;
	u64 text;
};

/* A data section. Its contents are known only if it is read-only. */
struct data_range {
	u64 start;
	u64 size;
	const u8 *bytes; /* NULL if they are unknown */
};

struct shown_files {
	struct shown_file program; /* without a path if there is none */
	VEC(struct shown_file) libraries;
	VEC(struct data_range) data;
	struct period period; /* the time for which this list is valid */

	/* The rest is kept when the list is rebuilt. */
	struct table paths;
	char *folder; /* for files that this machine lacks; NULL until there is one */
	VEC(char *) made;
};

/* @files are zeroed, or hold an earlier list. */
void files_list(struct shown_files *files, const struct scope *scope, const struct space *space,
		u64 time);
/* Also removes the temporary files. */
void files_free(struct shown_files *files);

const struct data_range *files_find_data(const struct shown_files *files, u64 address);

/*
 * Writes an ELF file with the symbols of some disjoint @mappings, which are in order, at the
 * addresses where they ran. Its one segment has no bytes. Fails with errno set.
 */
int write_symbol_file(int fd, const struct mapping *const *mappings, size_t count,
		      enum code_mode mode);

#endif

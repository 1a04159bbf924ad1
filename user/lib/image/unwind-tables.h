/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What a file's .eh_frame says of its code: where functions begin and end, and where exceptions
 * land. Stripping leaves that section, so it serves where there are no symbols.
 */
#ifndef SPT_LIB_IMAGE_UNWIND_TABLES_H
#define SPT_LIB_IMAGE_UNWIND_TABLES_H

#include "lib/base/table.h"
#include "lib/image/code-file.h"

/* All zeroes to begin with. For one thread only. Every place is an offset in its file. */
struct unwind_tables {
	struct table files;
};

/* The code that one entry describes: a function, or a part of one. */
struct unwind_entry {
	struct symbol code;   /* has no name */
	u64 call_sites;	      /* the address of its call-site table, or 0 */
	bool begins_in_frame; /* entered by a jump, with the frame already set up */
};

/* NULL if no entry covers @offset. */
const struct unwind_entry *unwind_entry_at(struct unwind_tables *tables,
					   const struct code_file *file, u64 offset);
/* Whether the file is a program that begins at @offset. */
bool is_entry_point(struct unwind_tables *tables, const struct code_file *file, u64 offset);
bool is_landing_pad(struct unwind_tables *tables, const struct code_file *file, u64 offset);
/* Returns 0 if the function lets exceptions pass at @call. */
u64 landing_pad_of(struct unwind_tables *tables, const struct code_file *file, u64 call);
void unwind_tables_free(struct unwind_tables *tables);

#endif

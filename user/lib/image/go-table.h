/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The table of functions and lines (pclntab) that every Go program has for its runtime. */
#ifndef SPT_LIB_IMAGE_GO_TABLE_H
#define SPT_LIB_IMAGE_GO_TABLE_H

#include "lib/base/elf-file.h"
#include "lib/image/source-unit.h"

struct go_table {
	size_t nr_functions;
	u64 text;	 /* the base of the functions' offsets */
	u8 quantum;	 /* the unit of distances within a function */
	bool since_1_20; /* else the layout is that of Go 1.18 */
	struct byte_cursor names;
	struct byte_cursor units;
	struct byte_cursor paths;
	struct byte_cursor values;
	struct byte_cursor functions;
	struct byte_cursor function_data; /* empty if it was not found */
};

struct go_function {
	const char *name; /* NULL if the table is damaged */
	u64 start;
	u64 end;
};

/* Fails unless @elf is from Go 1.18 or later. The table points into it. */
bool go_table_find(Elf *elf, struct go_table *table);
/* They are in the order of their addresses. */
struct go_function go_table_function(const struct go_table *table, size_t index);
/* Adds the function's lines and inlined calls to @unit. */
void go_table_read(const struct go_table *table, size_t index, struct source_unit *unit);

bool elf_is_from_go(Elf *elf);

#endif

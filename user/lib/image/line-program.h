/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Runs the program of a DWARF line table. libdw does that too, but merges all sequences by address,
 * so that the lines of functions which the linker threw away fall among those of real code.
 */
#ifndef SPT_LIB_IMAGE_LINE_PROGRAM_H
#define SPT_LIB_IMAGE_LINE_PROGRAM_H

#include <elfutils/libdw.h>

#include "lib/base/cursor.h"
#include "lib/image/source-unit.h"

/* Adds to @unit the sequences that start in @code. @table begins with its header. */
void line_program_run(struct byte_cursor table, Dwarf_Files *files, const struct address_map *code,
		      struct source_unit *unit);

#endif

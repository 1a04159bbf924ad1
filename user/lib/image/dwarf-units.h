/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads the compilation units of a file's DWARF. */
#ifndef SPT_LIB_IMAGE_DWARF_UNITS_H
#define SPT_LIB_IMAGE_DWARF_UNITS_H

#include <elfutils/libdw.h>

#include "lib/base/table.h"
#include "lib/image/code-file.h"
#include "lib/image/source-unit.h"
#include "lib/image/split-dwarf.h"

struct dwarf_units {
	Dwarf *dwarf;
	Dwarf *shared; /* what dwz has moved to a file of its own; may be NULL */
	bool lacks_shared;
	struct dwarf_memory memory;
	struct split_files split;
	struct byte_cursor line_tables;
	struct address_map code; /* the file's sections of code */
	u64 bias;		 /* added to every address that is returned */
	VEC(Dwarf_Die) roots;
	const char *path;
	bool has_complained;
};

/*
 * @elf is the file at @path, and has the DWARF of @program. All three must outlast @units. Close
 * @units even if this fails. A failure gets a notice.
 */
bool dwarf_units_open(struct dwarf_units *units, Elf *elf, const char *path, const char *program);
/* Relocates the open units by @bias, and keeps only the code from @start to @end after that. */
void dwarf_units_move(struct dwarf_units *units, u64 bias, u64 start, u64 end);
/*
 * Adds each unit's addresses to @map, with the complement of its index as the value. If several
 * units have a copy of a function, that makes the first one win, which is the copy that the linker
 * keeps.
 */
void dwarf_units_map(struct dwarf_units *units, struct address_map *map);
/* Fills in only the unit's name and directory, which is quick. */
void dwarf_unit_identify(struct dwarf_units *units, size_t index, struct source_unit *unit);
void dwarf_unit_read(struct dwarf_units *units, size_t index, struct source_unit *unit);
void dwarf_units_close(struct dwarf_units *units);

/*
 * In line-program.c. Adds to @unit the sequences of a line table that start in @code. @table begins
 * with its header.
 */
void line_program_run(struct byte_cursor table, Dwarf_Files *files, const struct address_map *code,
		      struct source_unit *unit);

/* Finds in DWARF the function that an inlined copy was made from. */

/* For reading one unit. All zeroes to begin with. */
struct origin_finder {
	struct table origins;  /* by the address of the function's entry */
	struct table children; /* of the namespaces and classes that have been searched */
};

/* The result belongs to @unit. The caller fills in its path. */
struct source_origin *origin_find(struct origin_finder *finder, struct source_unit *unit,
				  Dwarf_Die *copy);
void origin_finder_free(struct origin_finder *finder);

/*
 * Lines up the DWARF of a vmlinux or a .ko with a copy of the code as it ran. Functions that are in
 * both show where KASLR put the kernel, and where the loader put each section of a module.
 */

/*
 * Opens the DWARF of @file, which must have a kernel_build, in the zeroed @units. Its addresses are
 * then those at which the code ran. Returns whether a notice has said why there are no lines. With
 * @is_quiet, a missing debug file gets no notice.
 */
bool kernel_dwarf_open(struct dwarf_units *units, const struct code_file *file, bool is_quiet);
/*
 * Only finds the load address of @elf, the debug file of @file. For a vmlinux it sets *@bias, and
 * for a .ko the addresses of the sections. Fails if the two files do not match.
 */
bool kernel_dwarf_locate(Elf *elf, struct code_file *file, u64 *bias);

#endif

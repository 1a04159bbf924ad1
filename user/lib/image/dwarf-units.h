/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads the compilation units of a file's DWARF. */
#ifndef SPT_LIB_IMAGE_DWARF_UNITS_H
#define SPT_LIB_IMAGE_DWARF_UNITS_H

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
	u64 bias;		 /* is added to every address that is handed out */
	VEC(Dwarf_Die) roots;
	const char *path;
	bool has_complained;
};

/*
 * @elf is the file at @path, and describes @program. All three outlast @units, which is new and
 * must be closed in any case. Says why it fails.
 */
bool dwarf_units_open(struct dwarf_units *units, Elf *elf, const char *path, const char *program);
/* For after that: moves the code by @bias, and keeps only what then lies from @start to @end. */
void dwarf_units_move(struct dwarf_units *units, u64 bias, u64 start, u64 end);
/*
 * Adds the addresses of each unit to @map, with the complement of its index. So the first of the
 * units that have a copy of a function stays, and that is the copy which the linker keeps.
 */
void dwarf_units_map(struct dwarf_units *units, struct address_map *map);
/* Fills in only the unit's name and directory, which is quick. */
void dwarf_unit_identify(struct dwarf_units *units, size_t index, struct source_unit *unit);
void dwarf_unit_read(struct dwarf_units *units, size_t index, struct source_unit *unit);
void dwarf_units_close(struct dwarf_units *units);

#endif

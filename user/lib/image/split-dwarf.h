/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * With -gsplit-dwarf, a program has only each unit's skeleton and lines. The rest is in a .dwo
 * file, or in a .dwp package of them. libdw before 0.191 reads no package, and it does not say why
 * it found no file. So the split unit is opened alone, and its addresses are worked out here.
 */
#ifndef SPT_LIB_IMAGE_SPLIT_DWARF_H
#define SPT_LIB_IMAGE_SPLIT_DWARF_H

#include "lib/base/address-map.h"
#include "lib/image/dwarf-sections.h"

/* The sections of a .dwp that are narrowed to one unit's part while that unit is open. */
#define NR_PACKED_SECTIONS 4

struct split_files {
	const char *program; /* its path */
	Elf *skeletons;
	struct dwarf_memory *memory;
	Elf *package; /* NULL without one */
	struct byte_cursor index;
	struct byte_cursor packed[NR_PACKED_SECTIONS];
	bool has_complained;
};

struct split_unit {
	Dwarf *dwarf;
	Dwarf_Die root;
	u8 address_size;
	u8 offset_size;
	bool is_dwarf_5;
	u64 base_address;
	struct byte_cursor entries;
	struct byte_cursor addresses;
	struct byte_cursor range_lists;
};

/* NULL unless @root is that of a skeleton. */
const char *split_file_name(Dwarf_Die *root);
/* Looks for a .dwp beside the file at @path, unless @files has one already. */
void split_find_package(struct split_files *files, const char *path);
/* One may be open at a time. The first failure for @files gets a notice. */
bool split_unit_open(struct split_files *files, Dwarf_Die *skeleton, struct split_unit *unit);
/* Adds the addresses of @entry's code to @ranges, in the order of its list. */
void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *entry, struct address_map *ranges);
/* Strings that came from @unit stay valid. */
void split_unit_close(struct split_unit *unit);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Makes an ELF file's DWARF sections fit for libdw, which before 0.189 cannot read zstd. */
#ifndef SPT_LIB_IMAGE_DWARF_SECTIONS_H
#define SPT_LIB_IMAGE_DWARF_SECTIONS_H

#include <elfutils/libdw.h>

#include "lib/base/elf-file.h"
#include "lib/base/vec.h"

/* Owns the memory that a file's DWARF strings point into. Starts zeroed. */
struct dwarf_memory {
	VEC(void *) buffers;
	VEC(Elf *) files;
};

/*
 * Uncompresses the sections that tell of lines and functions, and hides the others. @elf is mapped
 * privately. Returns NULL, or the reason for a failure.
 */
const char *dwarf_sections_prepare(Elf *elf, struct dwarf_memory *memory);
void dwarf_section_hide(Elf_Scn *section);
/* From now on libdw finds @bytes in @section, which may be NULL. They are not copied. */
void dwarf_section_replace(Elf_Scn *section, const void *bytes, size_t size);
/* Takes "line" for .debug_line, and for .zdebug_line. */
struct byte_cursor dwarf_section_bytes(Elf *elf, const char *name);
void dwarf_memory_free(struct dwarf_memory *memory);

/* These two look in the entry's abstract origin and its declaration too. */
const char *dwarf_text_of(Dwarf_Die *entry, unsigned int name);
u64 dwarf_number_of(Dwarf_Die *entry, unsigned int name);

#endif

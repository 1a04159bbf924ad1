/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Helpers for libelf. Each treats a NULL Elf as a file without sections. */
#ifndef SPT_LIB_BASE_ELF_FILE_H
#define SPT_LIB_BASE_ELF_FILE_H

#include <gelf.h>

#include "lib/base/cursor.h"

#define elf_for_each_section(section, header, elf) \
	for (Elf_Scn *section = NULL;              \
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, header);)

/* Maps the file privately, and closes @fd, which may be -1. NULL unless it is ELF. */
Elf *elf_take_fd(int fd);
const char *elf_section_name(Elf *elf, const GElf_Shdr *header);
/* NULL unless there is such a section, and it has bytes in the file. */
Elf_Scn *elf_find_section(Elf *elf, const char *name);
bool elf_has_symtab(Elf *elf);
bool elf_has_dwarf(Elf *elf);
/* Empty if @section is NULL. */
struct byte_cursor elf_section_bytes(Elf_Scn *section);

static inline void elf_end_indirect(Elf **elf)
{
	elf_end(*elf);
}

#define __autoelf __cleanup(elf_end_indirect)

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Helpers for libelf. Each treats a NULL Elf as a file without sections. */
#ifndef SPT_LIB_BASE_ELF_FILE_H
#define SPT_LIB_BASE_ELF_FILE_H

#include <gelf.h>

#include "lib/base/cursor.h"
#include "lib/base/file.h"

#define elf_for_each_section(section, header, elf) \
	for (Elf_Scn *section = NULL;              \
	     (section = elf_nextscn(elf, section)) && gelf_getshdr(section, header);)

/* Maps the file privately, and closes @fd, which may be -1. NULL unless it is ELF. */
Elf *elf_take_fd(int fd);
/* @file must outlast the result. */
Elf *elf_from_memory(const struct mapped_file *file);
const char *elf_section_name(Elf *elf, const GElf_Shdr *header);
/* NULL unless there is such a section, and it has bytes in the file. */
Elf_Scn *elf_find_section(Elf *elf, const char *name);
bool elf_has_symtab(Elf *elf);
bool elf_has_dwarf(Elf *elf);
/* As build_id_of(). */
char *elf_build_id(Elf *elf);
/* Empty if @section is NULL. */
struct byte_cursor elf_section_bytes(Elf_Scn *section);
/* Reads a symbol of @table and returns its name, which may be empty; or NULL past the last. */
const char *elf_symbol(Elf *elf, Elf_Scn *table, int index, GElf_Sym *symbol);

static inline void elf_end_indirect(Elf **elf)
{
	elf_end(*elf);
}

#define __autoelf __cleanup(elf_end_indirect)

#endif

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/plugin/qemu-7/internals.h"

#include <link.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static uintptr_t dynamic_value(const struct link_map *program, Elf64_Sxword tag)
{
	for (const Elf64_Dyn *entry = program->l_ld; entry->d_tag != DT_NULL; entry++) {
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	}
	return 0;
}

/* NOLINTBEGIN(performance-no-int-to-ptr): ELF holds its pointers as integers. */

/* The loader adds the load address to these entries on most architectures, but not on all. */
static const void *dynamic_table(const struct link_map *program, Elf64_Sxword tag)
{
	uintptr_t address = dynamic_value(program, tag);

	return (void *)(address < program->l_addr ? address + program->l_addr : address);
}

static bool overwrite_slot(uintptr_t slot, void *value)
{
	uintptr_t page_size = getpagesize();

	/* It stays writable, as it may share its page with data. */
	if (mprotect((void *)(slot & -page_size), page_size, PROT_READ | PROT_WRITE))
		return false;
	*(void **)slot = value;
	return true;
}

/* NOLINTEND(performance-no-int-to-ptr) */

bool import_redirect(const char *name, void *replacement)
{
	const struct link_map *program = _r_debug.r_map;
	const Elf64_Rela *imports = dynamic_table(program, DT_JMPREL);
	const Elf64_Sym *symbols = dynamic_table(program, DT_SYMTAB);
	const char *names = dynamic_table(program, DT_STRTAB);
	size_t count = dynamic_value(program, DT_PLTRELSZ) / sizeof(*imports);

	for (size_t i = 0; i < count; i++) {
		if (!strcmp(names + symbols[ELF64_R_SYM(imports[i].r_info)].st_name, name))
			return overwrite_slot(program->l_addr + imports[i].r_offset, replacement);
	}
	return false;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/alloc.h"
#include "lib/base/elf-file.h"

Elf *elf_take_fd(int fd)
{
	__autoclose int owned = fd;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = owned < 0 ? NULL : elf_begin(owned, ELF_C_READ_MMAP_PRIVATE, NULL);
	if (elf_kind(elf) == ELF_K_ELF && !elf_cntl(elf, ELF_C_FDREAD))
		return elf;
	elf_end(elf);
	return NULL;
}

Elf *elf_from_memory(const struct mapped_file *file)
{
	elf_version(EV_CURRENT);
	return elf_memory((char *)file->data, file->size);
}

const char *elf_section_name(Elf *elf, const GElf_Shdr *header)
{
	size_t names;

	return elf_getshdrstrndx(elf, &names) ? "" : elf_strptr(elf, names, header->sh_name) ?: "";
}

Elf_Scn *elf_find_section(Elf *elf, const char *name)
{
	GElf_Shdr header;

	elf_for_each_section(section, &header, elf)
		if (header.sh_type != SHT_NOBITS && !strcmp(elf_section_name(elf, &header), name))
			return section;
	return NULL;
}

bool elf_has_symtab(Elf *elf)
{
	return elf_find_section(elf, ".symtab");
}

bool elf_has_dwarf(Elf *elf)
{
	return elf_find_section(elf, ".debug_info") || elf_find_section(elf, ".zdebug_info");
}

struct byte_cursor elf_section_bytes(Elf_Scn *section)
{
	const Elf_Data *data = elf_getdata(section, NULL);

	if (!data || !data->d_buf)
		return (struct byte_cursor){};
	return (struct byte_cursor){ data->d_buf, data->d_size };
}

const char *elf_symbol(Elf *elf, Elf_Scn *table, int index, GElf_Sym *symbol)
{
	GElf_Shdr header;

	if (!gelf_getshdr(table, &header) || !gelf_getsym(elf_getdata(table, NULL), index, symbol))
		return NULL;
	return elf_strptr(elf, header.sh_link, symbol->st_name) ?: "";
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <gelf.h>
#include <string.h>

#include "lib/image/riscv-elf.h"
#include "lib/isa/riscv/riscv.h"

static bool names_zcm(Elf_Scn *attributes)
{
	const Elf_Data *data = elf_rawdata(attributes, NULL);
	const char *text = data ? data->d_buf : NULL;
	const char *at = text ? memmem(text, data->d_size, "\x05rv", 3) : NULL;
	bool zcm = false;
	u64 xlen;

	/* Tag_RISCV_arch is 5. */
	if (at && memchr(at, '\0', text + data->d_size - at))
		riscv_parse_isa(at + 1, &xlen, &zcm);
	return zcm;
}

static void read_sections(Elf *elf, const struct mapping *mapping, struct ntrace_settings *hart)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (elf_getshdrstrndx(elf, &names))
		return;
	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header)) {
		const char *name = elf_strptr(elf, names, header.sh_name) ?: "";
		u64 offset = header.sh_offset - mapping->offset;

		if (!strcmp(name, ".riscv.attributes"))
			hart->zcm |= names_zcm(section);
		if (!strcmp(name, ".riscv.jvt") && offset < mapping->end - mapping->start)
			hart->jump_table = hart->jump_table ?: mapping->start + offset;
	}
}

static void read_space(const struct space *space, struct ntrace_settings *hart)
{
	space_for_each(mapping, space) {
		const struct code_file *file = mapping->file;
		Elf *elf = file ? elf_memory((char *)file->bytes.data, file->bytes.size) : NULL;
		GElf_Ehdr header;

		if (gelf_getehdr(elf, &header) && header.e_machine == EM_RISCV) {
			hart->xlen = hart->xlen ?: gelf_getclass(elf) == ELFCLASS32 ? 32 : 64;
			read_sections(elf, mapping, hart);
		}
		elf_end(elf);
	}
}

enum code_mode image_describe_hart(const struct image *image, u64 *jump_table)
{
	struct ntrace_settings hart = {};

	elf_version(EV_CURRENT);
	read_space(&image->everywhere, &hart);
	read_space(&image->firmware, &hart);
	for (size_t i = 0; i < image->spaces.count && !hart.xlen; i++)
		read_space(image->spaces.items[i], &hart);
	*jump_table = hart.jump_table;
	return riscv_mode(hart.xlen, hart.zcm);
}

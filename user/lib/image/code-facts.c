// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <gelf.h>

#include "lib/image/code-facts.h"

static void read_sections(Elf *elf, const struct mapping *mapping, const struct isa *isa,
			  struct code_facts *facts)
{
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	size_t names;

	if (!isa->take_section || elf_getshdrstrndx(elf, &names))
		return;
	while ((section = elf_nextscn(elf, section)) && gelf_getshdr(section, &header)) {
		const Elf_Data *data = elf_rawdata(section, NULL);
		u64 offset = header.sh_offset - mapping->offset;
		struct code_section view = {
			.name = elf_strptr(elf, names, header.sh_name) ?: "",
			.bytes = data ? data->d_buf : NULL,
			.size = data && data->d_buf ? data->d_size : 0,
			.address = offset < mapping->end - mapping->start ?
					   mapping->start + offset :
					   0,
		};

		isa->take_section(&view, facts);
	}
}

static void read_space(const struct space *space, const struct isa *isa, struct code_facts *facts)
{
	space_for_each(mapping, space) {
		const struct code_file *file = mapping->file;
		Elf *elf = file ? elf_memory((char *)file->bytes.data, file->bytes.size) : NULL;
		enum code_mode mode;
		GElf_Ehdr header;

		if (gelf_getehdr(elf, &header) &&
		    isa_mode_of_elf(header.e_machine, gelf_getclass(elf) != ELFCLASS32, &mode) &&
		    code_modes[mode].isa == isa) {
			facts->mode = facts->has_mode ? facts->mode : mode;
			facts->has_mode = true;
			read_sections(elf, mapping, isa, facts);
		}
		elf_end(elf);
	}
}

const struct isa *code_file_isa(const struct code_file *file)
{
	enum code_mode mode;
	GElf_Ehdr header;
	bool is_known;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_memory((char *)file->bytes.data, file->bytes.size);
	is_known = gelf_getehdr(elf, &header) &&
		   isa_mode_of_elf(header.e_machine, gelf_getclass(elf) != ELFCLASS32, &mode);
	elf_end(elf);
	return is_known ? code_modes[mode].isa : NULL;
}

struct code_facts image_code_facts(const struct image *image, const struct isa *isa)
{
	struct code_facts facts = {};

	elf_version(EV_CURRENT);
	read_space(&image->everywhere, isa, &facts);
	read_space(&image->firmware, isa, &facts);
	for (size_t i = 0; i < image->spaces.count && !facts.has_mode; i++)
		read_space(image->spaces.items[i], isa, &facts);
	return facts;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/image/debug-info.h"
#include "lib/image/image.h"

bool elf_code_mode(Elf *elf, enum code_mode *mode)
{
	GElf_Ehdr header;

	return gelf_getehdr(elf, &header) &&
	       isa_mode_of_elf(header.e_machine, gelf_getclass(elf) != ELFCLASS32, mode);
}

static void read_sections(Elf *elf, const struct mapping *mapping, const struct isa *isa,
			  struct code_facts *facts)
{
	GElf_Shdr header;

	elf_for_each_section(section, &header, elf) {
		const Elf_Data *data = elf_rawdata(section, NULL);
		u64 offset = header.sh_offset - mapping->offset;
		struct code_section view = {
			.name = elf_section_name(elf, &header),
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
		__autoelf Elf *elf = mapping->file ? elf_from_memory(&mapping->file->bytes) : NULL;
		enum code_mode mode;

		if (!elf_code_mode(elf, &mode) || code_modes[mode].isa != isa)
			continue;
		facts->mode = facts->has_mode ? facts->mode : mode;
		facts->has_mode = true;
		if (isa->take_section)
			read_sections(elf, mapping, isa, facts);
	}
}

const struct isa *code_file_isa(const struct code_file *file)
{
	__autoelf Elf *elf = elf_from_memory(&file->bytes);
	enum code_mode mode;

	return elf_code_mode(elf, &mode) ? code_modes[mode].isa : NULL;
}

struct code_facts image_code_facts(const struct image *image, const struct isa *isa)
{
	struct code_facts facts = {};

	read_space(&image->everywhere, isa, &facts);
	read_space(&image->firmware, isa, &facts);
	for (size_t i = 0; i < image->spaces.count && !facts.has_mode; i++)
		read_space(image->spaces.items[i], isa, &facts);
	return facts;
}

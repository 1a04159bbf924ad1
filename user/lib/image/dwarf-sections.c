// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <zstd.h>

#include "lib/base/text.h"
#include "lib/image/dwarf-sections.h"

/* glibc has it as ELFCOMPRESS_ZSTD from 2.37 on. */
#define COMPRESSION_ZSTD 2
/* A block of four bytes can stand for 128 KiB, and no more. */
#define MAX_ZSTD_RATIO 32768

/* These are hidden from libdw, which would otherwise uncompress them though they are large. */
static const char *const unused_sections[] = { ".debug_loc*", ".debug_mac*", ".debug_frame*",
					       ".debug_pub*", NULL };

void dwarf_section_hide(Elf_Scn *section)
{
	GElf_Shdr header;

	if (!gelf_getshdr(section, &header))
		return;
	header.sh_name = 0;
	header.sh_type = SHT_NOBITS;
	gelf_update_shdr(section, &header);
}

/* libdw reads a section through elf_rawdata() or elf_getdata(), depending on its version. */
void dwarf_section_replace(Elf_Scn *section, const void *bytes, size_t size)
{
	Elf_Data *views[] = { elf_getdata(section, NULL), elf_rawdata(section, NULL) };

	for (size_t i = 0; i < ARRAY_SIZE(views); i++) {
		if (!views[i])
			continue;
		views[i]->d_buf = (void *)bytes;
		views[i]->d_size = size;
		views[i]->d_type = ELF_T_BYTE;
	}
}

static const char *expand_zstd(Elf *elf, Elf_Scn *section, u64 size, struct dwarf_memory *memory)
{
	struct byte_cursor packed =
		cursor_from(elf_section_bytes(section), gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT));
	GElf_Shdr header;
	size_t result;
	void *buffer;

	if (!gelf_getshdr(section, &header) || size / MAX_ZSTD_RATIO >= packed.left)
		return "a section that is compressed with zstd is damaged";
	buffer = calloc(size + 1, 1);
	if (!buffer)
		return "a section that is compressed with zstd does not fit into memory; " MORE_MEMORY;
	*vec_push(&memory->buffers) = buffer;
	result = ZSTD_decompress(buffer, size, packed.at, packed.left);
	if (result != size)
		return "a section that is compressed with zstd is damaged";
	dwarf_section_replace(section, buffer, size);
	header.sh_flags &= ~SHF_COMPRESSED;
	gelf_update_shdr(section, &header);
	return NULL;
}

static const char *expand(Elf *elf, Elf_Scn *section, struct dwarf_memory *memory)
{
	GElf_Chdr header;

	if (gelf_getchdr(section, &header) && header.ch_type == COMPRESSION_ZSTD)
		return expand_zstd(elf, section, header.ch_size, memory);
	return elf_compress(section, 0, 0) < 0 ? elf_errmsg(-1) : NULL;
}

const char *dwarf_sections_prepare(Elf *elf, struct dwarf_memory *memory)
{
	const char *fault = NULL;
	GElf_Shdr header;

	elf_for_each_section(section, &header, elf) {
		const char *name = elf_section_name(elf, &header);

		if (matches_any(unused_sections, name))
			dwarf_section_hide(section);
		else if (has_prefix(name, ".debug_") && header.sh_flags & SHF_COMPRESSED)
			fault = fault ?: expand(elf, section, memory);
	}
	return fault;
}

struct byte_cursor dwarf_section_bytes(Elf *elf, const char *name)
{
	__autofree char *plain = xasprintf(".debug_%s", name), *old = xasprintf(".zdebug_%s", name);

	return elf_section_bytes(elf_find_section(elf, plain) ?: elf_find_section(elf, old));
}

void dwarf_memory_free(struct dwarf_memory *memory)
{
	vec_free_each(&memory->files, elf, elf_end(*elf));
	vec_free_each(&memory->buffers, buffer, free(*buffer));
}

const char *dwarf_text_of(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
}

u64 dwarf_number_of(Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number = 0;

	dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number);
	return number;
}

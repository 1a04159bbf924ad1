// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elf.h>
#include <string.h>
#include <sys/param.h>

#include "record/host/kernel-code.h"

enum section {
	SECTION_TEXT = 1,
	SECTION_SYMBOLS,
	SECTION_NAMES,
	NR_SECTIONS
};

/* The file holds these headers, the text, the symbols, and one string table for all names. */
struct headers {
	Elf64_Ehdr file;
	Elf64_Phdr segment;
	Elf64_Shdr sections[NR_SECTIONS];
};

static const char *const section_names[NR_SECTIONS] = { "", ".text", ".symtab", ".strtab" };

static size_t names_size(const struct kernel_text *text)
{
	size_t size = 0;

	for (size_t i = 0; i < NR_SECTIONS; i++)
		size += strlen(section_names[i]) + 1;
	for (size_t i = 0; i < text->nr_symbols; i++)
		size += strlen(text->symbols[i].name) + 1;
	return size;
}

/* Returns the headers, with the string table still empty. */
static struct headers lay_out(const struct kernel_text *text)
{
	u64 address = text->symbols->address;
	u64 symbols_offset = roundup(KERNEL_ELF_TEXT_OFFSET + text->size, sizeof(u64));
	u64 symbols_size = (1 + text->nr_symbols) * sizeof(Elf64_Sym);

	return (struct headers){
		.file = {
			.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				     EV_CURRENT },
			.e_type = ET_EXEC,
			.e_machine = text->machine,
			.e_version = EV_CURRENT,
			.e_phoff = offsetof(struct headers, segment),
			.e_shoff = offsetof(struct headers, sections),
			.e_ehsize = sizeof(Elf64_Ehdr),
			.e_phentsize = sizeof(Elf64_Phdr),
			.e_phnum = 1,
			.e_shentsize = sizeof(Elf64_Shdr),
			.e_shnum = NR_SECTIONS,
			.e_shstrndx = SECTION_NAMES,
		},
		.segment = {
			.p_type = PT_LOAD,
			.p_flags = PF_R | PF_X,
			.p_offset = KERNEL_ELF_TEXT_OFFSET,
			.p_vaddr = address,
			.p_filesz = text->size,
			.p_memsz = text->size,
			.p_align = 1,
		},
		.sections[SECTION_TEXT] = {
			.sh_type = SHT_PROGBITS,
			.sh_flags = SHF_ALLOC | SHF_EXECINSTR,
			.sh_addr = address,
			.sh_offset = KERNEL_ELF_TEXT_OFFSET,
			.sh_size = text->size,
		},
		.sections[SECTION_SYMBOLS] = {
			.sh_type = SHT_SYMTAB,
			.sh_offset = symbols_offset,
			.sh_size = symbols_size,
			.sh_link = SECTION_NAMES,
			.sh_info = 1,
			.sh_addralign = sizeof(u64),
			.sh_entsize = sizeof(Elf64_Sym),
		},
		.sections[SECTION_NAMES] = {
			.sh_type = SHT_STRTAB,
			.sh_offset = symbols_offset + symbols_size,
		},
	};
}

static Elf64_Word add_name(struct headers *headers, const char *name)
{
	Elf64_Shdr *names = &headers->sections[SECTION_NAMES];
	size_t offset = names->sh_size, size = strlen(name) + 1;

	memcpy((char *)headers + names->sh_offset + offset, name, size);
	names->sh_size += size;
	return offset;
}

/* Adds the global or the local symbols, from @index on. Returns the next index. */
static Elf64_Word add_symbols(struct headers *headers, const struct kernel_text *text, bool global,
			      Elf64_Word index)
{
	Elf64_Sym *table = (void *)headers + headers->sections[SECTION_SYMBOLS].sh_offset;
	u64 end = text->symbols->address + text->size;

	for (size_t i = 0; i < text->nr_symbols; i++) {
		const struct kernel_symbol *symbol = &text->symbols[i];

		if (symbol->global == global)
			table[index++] = (Elf64_Sym){
				.st_name = add_name(headers, symbol->name),
				.st_info = ELF64_ST_INFO(global ? STB_GLOBAL : STB_LOCAL, STT_FUNC),
				.st_shndx = SECTION_TEXT,
				.st_value = symbol->address,
				.st_size = min(symbol->size, end - symbol->address),
			};
	}
	return index;
}

const char *kernel_elf_store(struct capture_writer *capture, const struct kernel_text *text)
{
	struct headers layout = lay_out(text);
	size_t size = layout.sections[SECTION_NAMES].sh_offset + names_size(text);
	__autofree struct headers *headers = xcalloc(size, 1);
	Elf64_Word first_global;

	*headers = layout;
	memcpy((u8 *)headers + KERNEL_ELF_TEXT_OFFSET, text->bytes, text->size);
	for (size_t i = 0; i < NR_SECTIONS; i++)
		headers->sections[i].sh_name = add_name(headers, section_names[i]);
	first_global = add_symbols(headers, text, false, 1);
	add_symbols(headers, text, true, first_global);
	headers->sections[SECTION_SYMBOLS].sh_info = first_global;
	return capture_store_bytes(capture, headers, size);
}

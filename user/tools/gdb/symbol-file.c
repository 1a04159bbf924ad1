// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Gives gdb the names of code that came from no ELF file: the kernel's, a JIT compiler's. */
#include <gelf.h>

#include "lib/image/space.h"
#include "lib/isa/isa.h"
#include "tools/gdb/files.h"

/* Mappings share a section if they are this close, since a JIT compiler makes very many. */
#define MAX_HOLE (4 * KIB)
/* Not far above this, section numbers would need ELF's extended numbering. */
#define MAX_SECTIONS 60000

struct symbol_file {
	Elf *elf;
	VEC(char) names;
	VEC(GElf_Sym) symbols;
	VEC(GElf_Shdr) code;
};

static u32 add_name(struct symbol_file *file, const char *name)
{
	size_t at = file->names.count;

	vec_append(&file->names, name, strlen(name) + 1);
	return at;
}

static void add_mapping(struct symbol_file *file, const struct mapping *mapping)
{
	GElf_Shdr *section = file->code.count ? vec_last(&file->code) : NULL;

	if (!section || (mapping->start - section->sh_addr - section->sh_size > MAX_HOLE &&
			 file->code.count < MAX_SECTIONS)) {
		section = vec_push(&file->code);
		*section = (GElf_Shdr){ add_name(file, ".text"), SHT_NOBITS,
					SHF_ALLOC | SHF_EXECINSTR, .sh_addr = mapping->start };
	}
	section->sh_size = mapping->end - section->sh_addr;
	/* The first lookup loads the file's symbols. */
	code_file_symbol(mapping->file, 0);
	vec_for_each(symbol, &mapping->file->symbols) {
		u64 offset = symbol->offset - mapping->offset;

		/* Of several names for one place, gdb shows the last. */
		for (u32 i = symbol->nr_linker_names;
		     offset < mapping->end - mapping->start && i--;)
			*vec_push(&file->symbols) = (GElf_Sym){
				.st_name = add_name(file, symbol->linker_names[i]),
				.st_info = GELF_ST_INFO(STB_GLOBAL, STT_FUNC),
				.st_shndx = file->code.count,
				.st_value = mapping->start + offset,
				.st_size = symbol->size,
			};
	}
}

static Elf_Data *add_section(Elf *elf, GElf_Shdr header, Elf_Type type, void *bytes)
{
	Elf_Scn *section = elf_newscn(elf);
	Elf_Data *data = elf_newdata(section);

	if (!data || !gelf_update_shdr(section, &header))
		return NULL;
	data->d_type = type;
	data->d_buf = bytes;
	data->d_size = header.sh_size;
	data->d_align = type == ELF_T_SYM ? sizeof(u64) : 1;
	return data;
}

/* A variant mode has no ELF machine of its own, but follows its base mode in code_modes. */
static u16 machine_of(enum code_mode mode)
{
	while (!code_modes[mode].elf_machine)
		mode--;
	return code_modes[mode].elf_machine;
}

static int write_sections(struct symbol_file *file, enum code_mode mode)
{
	size_t symbol_size = gelf_fsize(file->elf, ELF_T_SYM, 1, EV_CURRENT);
	__autofree void *table = xcalloc(file->symbols.count, symbol_size);
	GElf_Shdr symbols = { add_name(file, ".symtab"), SHT_SYMTAB, .sh_info = 1 };
	GElf_Shdr names = { add_name(file, ".strtab"), .sh_type = SHT_STRTAB };
	GElf_Phdr segment = { PT_LOAD, .p_flags = PF_R | PF_X };
	GElf_Ehdr header;
	Elf_Data *data;

	vec_for_each(section, &file->code)
		add_section(file->elf, *section, ELF_T_BYTE, NULL);
	names.sh_size = file->names.count;
	add_section(file->elf, names, ELF_T_BYTE, file->names.items);
	symbols.sh_size = file->symbols.count * symbol_size;
	symbols.sh_link = file->code.count + 1;
	data = add_section(file->elf, symbols, ELF_T_SYM, table);
	for (size_t i = 0; i < file->symbols.count; i++)
		gelf_update_sym(data, (int)i, &file->symbols.items[i]);
	segment.p_vaddr = file->code.items->sh_addr;
	segment.p_memsz =
		vec_last(&file->code)->sh_addr + vec_last(&file->code)->sh_size - segment.p_vaddr;
	if (!gelf_newphdr(file->elf, 1) || !gelf_update_phdr(file->elf, 0, &segment) ||
	    !gelf_getehdr(file->elf, &header))
		return -1;
	header.e_ident[EI_DATA] = ELFDATA2LSB;
	header.e_type = ET_EXEC;
	header.e_machine = machine_of(mode);
	header.e_version = EV_CURRENT;
	header.e_shstrndx = symbols.sh_link;
	return gelf_update_ehdr(file->elf, &header) && elf_update(file->elf, ELF_C_WRITE) > 0 ? 0 :
												-1;
}

int write_symbol_file(int fd, const struct mapping *const *mappings, size_t count,
		      enum code_mode mode)
{
	struct symbol_file file = {};
	int error = -1;

	elf_version(EV_CURRENT);
	file.elf = elf_begin(fd, ELF_C_WRITE, NULL);
	add_name(&file, "");
	*vec_push(&file.symbols) = (GElf_Sym){};
	for (size_t i = 0; i < count; i++)
		add_mapping(&file, mappings[i]);
	if (file.code.items && gelf_newehdr(file.elf, is_64_bit(mode) ? ELFCLASS64 : ELFCLASS32))
		error = write_sections(&file, mode);
	elf_end(file.elf);
	vec_free(&file.names);
	vec_free(&file.symbols);
	vec_free(&file.code);
	return error;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <string.h>

#include "base/text.h"
#include "image/elf-symbols.h"
#include "isa/isa.h"

#define PLT_ENTRY_SIZE 16
/* A static program's stubs have no lazy half, and their section states no entry size. */
#define STATIC_PLT_ENTRY_SIZE 8

/* A GOT slot, and the function that the dynamic linker puts in it. */
struct slot {
	u64 address;
	const char *name;
};

struct symbol_reader {
	struct code_file *file;
	struct load_segments segments;
	Dwfl_Module *module;
	Elf *elf;
	GElf_Addr bias; /* what libdwfl adds to the file's addresses */
	enum code_mode mode;
	VEC(struct slot) slots;
};

/* Prefers sized to unsized, "malloc" to "__libc_malloc", and global to local. */
static u8 rank(const char *name, const GElf_Sym *symbol)
{
	return !symbol->st_size << 4 | min(strspn(name, "_"), (size_t)3) << 1 |
	       (GELF_ST_BIND(symbol->st_info) == STB_LOCAL);
}

static void add_symbol(struct symbol_reader *reader, u64 address, u64 size, const char *name,
		       const char *suffix, u8 symbol_rank)
{
	vec_for_each(segment, &reader->segments.list) {
		if (!segment->executable || address - segment->address >= segment->size)
			continue;
		*vec_push(&reader->file->symbols) = (struct symbol){
			.offset = address - segment->address + segment->offset,
			.size = size,
			/* Without the version: "memcpy@@GLIBC_2.14". */
			.name = xasprintf("%.*s%s", (int)strcspn(name, "@"), name, suffix),
			.rank = symbol_rank,
		};
		return;
	}
}

static bool is_stripped(Elf *elf)
{
	GElf_Shdr header;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
			return false;
	return true;
}

/* libdwfl finds the best table: the file's, a separate debug file's, or the dynamic one. */
static void read_functions(struct symbol_reader *reader)
{
	int count = dwfl_module_getsymtab(reader->module);

	for (int i = 1; i < count; i++) {
		GElf_Addr address;
		GElf_Word section;
		Elf *source;
		GElf_Sym symbol;
		const char *name = dwfl_module_getsym_info(reader->module, i, &symbol, &address,
							   &section, &source, NULL);

		if (!name || !*name || *name == '@' || section == SHN_UNDEF || section == SHN_ABS)
			continue;
		/* RISC-V's assemblers leave these: "$x" marks code, and ".L" is a local label. */
		if (GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE &&
		    (*name == '$' || has_prefix(name, ".L")))
			continue;
		/* Of a stripped file's few labels, each would claim all code up to the next. */
		if (!symbol.st_size && GELF_ST_TYPE(symbol.st_info) == STT_NOTYPE &&
		    is_stripped(source))
			symbol.st_size = 1;
		switch (GELF_ST_TYPE(symbol.st_info)) {
		case STT_FUNC:
		case STT_GNU_IFUNC:
		case STT_NOTYPE:
			add_symbol(reader, address - reader->bias, symbol.st_size, name, "",
				   rank(name, &symbol));
		}
	}
}

/* A relocation without a symbol names the resolver of an indirect function by address. */
static const char *resolver_name(struct symbol_reader *reader, u64 address)
{
	vec_for_each(segment, &reader->segments.list)
		if (segment->executable && address - segment->address < segment->size)
			return dwfl_module_addrname(reader->module, address + reader->bias);
	return NULL;
}

static void read_slots(struct symbol_reader *reader, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Scn *table = elf_getscn(reader->elf, header->sh_link);
	Elf_Data *relocations = elf_getdata(section, NULL), *symbols = elf_getdata(table, NULL);
	GElf_Shdr table_header = {};
	GElf_Rela relocation;

	gelf_getshdr(table, &table_header);
	for (int i = 0; gelf_getrela(relocations, i, &relocation); i++) {
		int index = (int)GELF_R_SYM(relocation.r_info);
		const char *name = NULL;
		GElf_Sym symbol;

		if (index && gelf_getsym(symbols, index, &symbol))
			name = elf_strptr(reader->elf, table_header.sh_link, symbol.st_name);
		else if (GELF_R_TYPE(relocation.r_info) ==
			 (is_riscv(reader->mode) ? R_RISCV_IRELATIVE : R_X86_64_IRELATIVE))
			name = resolver_name(reader, relocation.r_addend);
		if (name && *name)
			*vec_push(&reader->slots) = (struct slot){ relocation.r_offset, name };
	}
}

static int order_slots(const void *left, const void *right)
{
	return compare(((const struct slot *)left)->address, ((const struct slot *)right)->address);
}

static const char *stub_name(struct symbol_reader *reader, const u8 *stub, size_t size, u64 address)
{
	size_t index;
	u64 slot;

	if (!isa_plt_slot(reader->mode, stub, size, address, &slot))
		return NULL;
	index = vec_partition_point(&reader->slots, item, item->address < slot);
	if (index == reader->slots.count || reader->slots.items[index].address != slot)
		return NULL;
	return reader->slots.items[index].name;
}

static void read_stubs(struct symbol_reader *reader, Elf_Scn *section, const GElf_Shdr *header)
{
	size_t size = header->sh_entsize			     ?:
			      header->sh_addralign >= PLT_ENTRY_SIZE ? PLT_ENTRY_SIZE :
								       STATIC_PLT_ENTRY_SIZE;
	const Elf_Data *data = elf_getdata(section, NULL);

	for (size_t at = 0; data && data->d_buf && size <= data->d_size - at; at += size) {
		u64 address = header->sh_addr + at;
		const char *name = stub_name(reader, (const u8 *)data->d_buf + at, size, address);

		add_symbol(reader, address, size, name ?: "resolve", "@plt", 0);
	}
}

static void read_plt(struct symbol_reader *reader)
{
	Elf_Scn *section = NULL;
	GElf_Ehdr file_header;
	GElf_Shdr header;
	size_t names;

	if (!gelf_getehdr(reader->elf, &file_header) || elf_getshdrstrndx(reader->elf, &names))
		return;
	if (file_header.e_machine == EM_RISCV)
		reader->mode = file_header.e_ident[EI_CLASS] == ELFCLASS32 ? MODE_RV32 : MODE_RV64;
	else if (file_header.e_machine != EM_X86_64)
		return;
	while ((section = elf_nextscn(reader->elf, section)))
		if (gelf_getshdr(section, &header) && header.sh_type == SHT_RELA &&
		    header.sh_flags & SHF_ALLOC)
			read_slots(reader, section, &header);
	vec_sort(&reader->slots, order_slots);
	while ((section = elf_nextscn(reader->elf, section)))
		if (gelf_getshdr(section, &header) &&
		    has_prefix(elf_strptr(reader->elf, names, header.sh_name) ?: "", ".plt"))
			read_stubs(reader, section, &header);
}

void elf_read_symbols(struct code_file *file)
{
	static const Dwfl_Callbacks callbacks = { .find_debuginfo = dwfl_standard_find_debuginfo };
	int fd = openat(file->directory, file->location, O_RDONLY | O_CLOEXEC);
	struct symbol_reader reader = { .file = file };
	Dwfl *dwfl = dwfl_begin(&callbacks);

	/* Under its original path, so that a debug link is followed from there. */
	if (fd >= 0 && !code_file_segments(file, &reader.segments))
		reader.module = dwfl_report_elf(dwfl, file->whole.name, file->path, fd, 0, true);
	if (reader.module) {
		dwfl_report_end(dwfl, NULL, NULL);
		reader.elf = dwfl_module_getelf(reader.module, &reader.bias);
		read_functions(&reader);
		read_plt(&reader);
	} else {
		close_indirect(&fd);
	}
	dwfl_end(dwfl);
	vec_free(&reader.slots);
	vec_free(&reader.segments.list);
}

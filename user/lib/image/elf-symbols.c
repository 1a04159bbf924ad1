// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dwarf.h>
#include <fcntl.h>

#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/image/code-file.h"
#include "lib/image/debug-info.h"
#include "lib/image/go-table.h"

/* For naming the stubs of indirect functions. The lowest rank at an address counts. */
struct ifunc_name {
	u64 address;
	const char *name;
	unsigned int rank;
};

struct symbol_reader {
	struct code_file *file;
	struct elf_module module;
	struct address_map sections; /* those with code, to their indexes */
	VEC(bool) is_plt;	     /* by that index */
	VEC(u64) unwound;	     /* where the functions of .eh_frame start, in order */
	VEC(struct ifunc_name) names;
};

/* The C library keeps these names, and older versions of others, for old programs. */
static bool is_obsolete(const char *name)
{
	const char *version = strchr(name, '@');

	return (version && version[1] != '@') || !strcmp(name, "index") ||
	       !strcmp(name, "rindex") || !strcmp(name, "bcmp");
}

/*
 * Prefers sized to unsized, "malloc" to "__libc_malloc", and a function's own global name to weak
 * and local ones. Between equals, the shorter name wins: "strtol", not "strtoll".
 */
static u8 rank(const char *name, const GElf_Sym *symbol)
{
	bool is_second = GELF_ST_BIND(symbol->st_info) != STB_GLOBAL || has_suffix(name, "64");

	return !symbol->st_size << 4 | min(strspn(name, "_"), (size_t)3) << 2 |
	       is_obsolete(name) << 1 | is_second;
}

/* Returns NULL if no code is at @address. */
static struct symbol *add_symbol(struct symbol_reader *reader, u64 address, u64 size,
				 const char *name, const char *suffix)
{
	vec_for_each(segment, &reader->module.segments.list) {
		if (!segment->executable || address - segment->address >= segment->size)
			continue;
		*vec_push(&reader->file->symbols) = (struct symbol){
			.offset = address - segment->address + segment->offset,
			.size = size,
			/* Without the version: "memcpy@@GLIBC_2.14". */
			.name = xasprintf("%.*s%s", (int)strcspn(name, "@"), name, suffix),
		};
		return vec_last(&reader->file->symbols);
	}
	return NULL;
}

/* Lists the functions in .eh_frame. Handles only the address encoding that is the default. */
static void read_unwound_functions(struct symbol_reader *reader)
{
	Elf_Scn *section = elf_find_section(reader->module.elf, ".eh_frame");
	const u8 *ident = (const u8 *)elf_getident(reader->module.elf, NULL);
	Elf_Data *data = elf_rawdata(section, NULL);
	Dwarf_CFI_Entry entry;
	bool is_usual = false;
	GElf_Shdr header;
	Dwarf_Off at = 0;

	if (!data || !data->d_buf || !gelf_getshdr(section, &header))
		return;
	while (!dwarf_next_cfi(ident, data, true, at, &at, &entry)) {
		const Dwarf_CIE *common = &entry.cie;

		if (dwarf_cfi_cie_p(&entry))
			is_usual = common->augmentation_data_size &&
				   common->augmentation_data[common->augmentation_data_size - 1] ==
					   (DW_EH_PE_pcrel | DW_EH_PE_sdata4);
		else if (is_usual && entry.fde.end - entry.fde.start >= (long)sizeof(s32))
			*vec_push(&reader->unwound) = header.sh_addr +
						      (entry.fde.start - (const u8 *)data->d_buf) +
						      (s32)get_le(entry.fde.start, sizeof(s32));
	}
	vec_sort(&reader->unwound, order_u64);
}

/* How far a symbol without a size can reach: not out of its section, nor into another function. */
static u64 reach_of(const struct symbol_reader *reader, const struct map_range *section,
		    u64 address)
{
	size_t next = vec_partition_point(&reader->unwound, start, *start <= address);
	u64 end = section ? section->end : U64_MAX;

	if (next < reader->unwound.count)
		end = min(end, reader->unwound.items[next]);
	return end - address;
}

static void add_elf_symbol(struct symbol_reader *reader, const char *name, const GElf_Sym *symbol,
			   bool is_exported_only)
{
	const struct map_range *section = address_map_find(&reader->sections, symbol->st_value);
	int type = GELF_ST_TYPE(symbol->st_info);
	bool in_plt = section && reader->is_plt.items[section->value];
	struct symbol *added;

	if (!name || !*name || *name == '@' || symbol->st_shndx == SHN_UNDEF ||
	    symbol->st_shndx == SHN_ABS ||
	    (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE))
		return;
	/* RISC-V's assemblers leave these: "$x" marks code, and ".L" is a local label. */
	if (type == STT_NOTYPE && (*name == '$' || has_prefix(name, ".L")))
		return;
	/* Such as "etext", which marks where code ends. */
	if (!section && !symbol->st_size && reader->sections.ranges.count)
		return;
	/* lld moves an indirect function's symbol to its stub, if the address is taken. */
	if (type == STT_GNU_IFUNC || (in_plt && !strchr(name, '$')))
		*vec_push(&reader->names) =
			(struct ifunc_name){ symbol->st_value, name,
					     rank(name, symbol) << 16 | (u16)strlen(name) };
	if (in_plt)
		return;
	added = add_symbol(reader, symbol->st_value, symbol->st_size, name, "");
	if (!added)
		return;
	added->rank = rank(name, symbol);
	/* A stripped file has few labels, so one must not claim all code up to the next. */
	if (!symbol->st_size)
		added->reach = is_exported_only && type == STT_NOTYPE ?
				       1 :
				       reach_of(reader, section, symbol->st_value);
}

/* libdwfl finds the best table in the file: the whole one, a compressed one, or the dynamic one. */
static void read_own_table(struct symbol_reader *reader)
{
	int count = dwfl_module_getsymtab(reader->module.module);
	bool is_stripped = !elf_has_symtab(reader->module.elf);

	for (int i = 1; i < count; i++) {
		GElf_Addr address = 0;
		GElf_Sym symbol = {};
		Elf *source = NULL;
		const char *name = dwfl_module_getsym_info(reader->module.module, i, &symbol,
							   &address, NULL, &source, NULL);

		symbol.st_value = address - reader->module.bias;
		add_elf_symbol(reader, name, &symbol, is_stripped && source == reader->module.elf);
	}
}

static void read_separate_table(struct symbol_reader *reader, Elf *elf)
{
	const char *name;
	GElf_Shdr header;
	GElf_Sym symbol;

	elf_for_each_section(section, &header, elf)
		for (int i = 1;
		     header.sh_type == SHT_SYMTAB && (name = elf_symbol(elf, section, i, &symbol));
		     i++)
			add_elf_symbol(reader, name, &symbol, false);
}

static void read_go_functions(struct symbol_reader *reader)
{
	struct go_table table;

	if (!go_table_find(reader->module.elf, &table))
		return;
	for (size_t i = 0; i < table.nr_functions; i++) {
		struct go_function function = go_table_function(&table, i);

		if (function.name && *function.name && function.start < function.end)
			add_symbol(reader, function.start, function.end - function.start,
				   function.name, "");
	}
}

static int order_ifunc_names(const void *left, const void *right)
{
	const struct ifunc_name *a = left, *b = right;

	return compare(a->address, b->address)	 ?:
		       compare(a->rank, b->rank) ?:
						   strcmp(a->name, b->name);
}

static const char *ifunc_name_at(const struct symbol_reader *reader, u64 address)
{
	size_t index = vec_partition_point(&reader->names, item, item->address < address);

	if (index == reader->names.count || reader->names.items[index].address != address)
		return NULL;
	return reader->names.items[index].name;
}

static void add_stubs(struct symbol_reader *reader)
{
	__autovec struct plt_stubs stubs = plt_read(reader->module.elf);

	vec_for_each(stub, &stubs.list) {
		const char *name = stub->function				 ?:
					   ifunc_name_at(reader, stub->resolver) ?:
					   ifunc_name_at(reader, stub->address);
		/* As objdump calls it. */
		__autofree char *nameless = name ? NULL : xasprintf("*ABS*+0x%llx", stub->resolver);

		add_symbol(reader, stub->address, stub->size, name ?: nameless, "@plt");
	}
}

/* The symbols that the capture kept, or else the separate debug file. */
static struct debug_file open_separate_table(struct symbol_reader *reader)
{
	const struct code_file *file = reader->file;
	bool is_stripped = !elf_has_symtab(reader->module.elf);
	struct debug_file debug = {};

	if (file->debug_symbols) {
		debug.elf = elf_take_fd(openat(file->directory, file->debug_symbols,
					       O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW));
		if (debug.elf)
			return debug;
	}
	if (!is_stripped && elf_has_dwarf(reader->module.elf))
		return debug;
	debug = debug_file_open(&reader->module, file, is_stripped);
	if (debug.elf || !is_stripped)
		return debug;
	if (debug.other_build)
		notice("%s lacks names: its debug file %s is from another build; supply the right one",
		       file->path, debug.other_build);
	else if (file->debug_file)
		notice("%s lacks names: its debug file %s has gone since the recording; put it back",
		       file->path, file->debug_file);
	return debug;
}

static void read_symbols(struct symbol_reader *reader)
{
	__cleanup(debug_file_close) struct debug_file debug = open_separate_table(reader);
	Elf *elf = reader->module.elf;
	GElf_Shdr header;

	elf_for_each_section(section, &header, elf) {
		if (!(header.sh_flags & SHF_EXECINSTR))
			continue;
		address_map_add(&reader->sections, header.sh_addr, header.sh_addr + header.sh_size,
				elf_ndxscn(section));
		*vec_slot(&reader->is_plt, elf_ndxscn(section)) = is_plt_section(elf, &header);
	}
	address_map_sort(&reader->sections);
	read_unwound_functions(reader);
	read_own_table(reader);
	read_separate_table(reader, debug.elf);
	if (!debug.elf && !elf_has_symtab(elf))
		read_go_functions(reader);
	vec_sort(&reader->names, order_ifunc_names);
	add_stubs(reader);
}

void elf_read_symbols(struct code_file *file)
{
	struct symbol_reader reader = { .file = file };

	if (elf_module_open(&reader.module, file))
		read_symbols(&reader);
	elf_module_close(&reader.module);
	vec_free(&reader.sections.ranges);
	vec_free(&reader.is_plt);
	vec_free(&reader.unwound);
	vec_free(&reader.names);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwelf.h>
#include <string.h>

#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/crash/module-file.h"

/* Far more than any module has. */
#define MAX_TEXT_SIZE (128 * MIB)

struct loader {
	const struct module_file *file;
	struct loaded_module *loaded;
	VEC(u64) addresses; /* by section; 0 for one that is not code */
	size_t trampolines; /* the section of the module's own static calls, or 0 */
	Elf_Scn *symbols;
};

bool is_module_path(const char *path)
{
	return has_suffix(path, ".ko") || has_suffix(path, ".ko.gz") ||
	       has_suffix(path, ".ko.xz") || has_suffix(path, ".ko.zst");
}

/* Returns the value after @key, such as "name=", in the .modinfo section; or NULL. */
static const char *find_information(Elf *elf, const char *key)
{
	struct byte_cursor all = elf_section_bytes(elf_find_section(elf, ".modinfo"));
	const char *text = (const char *)all.at;

	for (size_t at = 0, length; at < all.left; at += length + 1) {
		length = strnlen(text + at, all.left - at);
		if (at + length < all.left && has_prefix(text + at, key))
			return text + at + strlen(key);
	}
	return NULL;
}

int module_file_open(struct module_file *file, const char *path)
{
	GElf_Ehdr header;

	*file = (struct module_file){ .path = path, .fd = open_regular(path, 0) };
	if (file->fd < 0)
		return fail("cannot read %s: %m; give --elf the module's file", path);
	elf_version(EV_CURRENT);
	/* This also unpacks a file that is compressed. */
	file->elf = dwelf_elf_begin(file->fd);
	if (gelf_getehdr(file->elf, &header) && header.e_type == ET_REL)
		file->name = find_information(file->elf, "name=");
	if (!file->name)
		return fail("%s is not a whole kernel module; give --elf the file that was loaded",
			    path);
	if (header.e_machine != EM_X86_64)
		return fail(
			"%s is not for x86-64, and only such modules can be laid out; load it before 'spt start'",
			path);
	file->build_id = elf_build_id(file->elf) ?: xstrdup("-");
	return 0;
}

void module_file_close(struct module_file *file)
{
	elf_end(file->elf);
	close_indirect(&file->fd);
	free(file->build_id);
}

u8 *loaded_module_bytes(const struct loaded_module *loaded, u64 address, size_t size)
{
	for (const struct module_text *text = loaded->texts; text < loaded->texts + NR_MODULE_TEXTS;
	     text++) {
		u64 offset = address - text->address;

		if (offset < text->size && size <= text->size - offset)
			return text->bytes + offset;
	}
	return NULL;
}

/* A kernel that cannot unload modules frees their .exit sections with the .init ones. */
static bool is_freed_after_init(Elf *elf, const char *section)
{
	return has_prefix(section, ".init") ||
	       (has_prefix(section, ".exit") &&
		!strstr(find_information(elf, "vermagic=") ?: "", "mod_unload"));
}

/* The kernel puts the sections of code one after another, in the order of the file. */
static int lay_out(struct loader *loader, const struct simple_pt_module *facts)
{
	const u64 limits[] = { min(facts->text_size, MAX_TEXT_SIZE),
			       min(facts->init_size, MAX_TEXT_SIZE) };
	Elf *elf = loader->file->elf;
	GElf_Shdr header;

	/* Section 0 is never code. */
	*vec_push(&loader->addresses) = 0;
	elf_for_each_section(section, &header, elf) {
		const char *name = elf_section_name(elf, &header);
		u64 alignment = min(header.sh_addralign ?: 1, MAX_TEXT_SIZE), offset;
		struct module_text *text;
		struct byte_cursor code;
		size_t which;

		if (~header.sh_flags & (SHF_ALLOC | SHF_EXECINSTR))
			continue;
		which = is_freed_after_init(elf, name) ? MODULE_INIT : MODULE_CORE;
		/* If the module was loaded before the trace, its init code was gone by then. */
		if (which == MODULE_INIT && !facts->loaded && !facts->init_size)
			continue;
		text = &loader->loaded->texts[which];
		code = elf_section_bytes(section);
		offset = (text->size + alignment - 1) / alignment * alignment;
		if (code.left != header.sh_size)
			return fail(
				"%s lacks the bytes of %s; give --elf the file that was loaded, not its debug file",
				loader->file->path, name);
		if (offset + code.left > limits[which])
			return fail(
				"%s has more code than the module that was loaded; give --elf that one's file",
				loader->file->path);
		*vec_slot(&loader->addresses, elf_ndxscn(section)) = text->address + offset;
		if (!strcmp(name, ".static_call.text"))
			loader->trampolines = elf_ndxscn(section);
		text->size = offset + code.left;
	}
	return 0;
}

static u64 address_of_section(const struct loader *loader, size_t index)
{
	return index < loader->addresses.count ? loader->addresses.items[index] : 0;
}

static void copy_code(struct loader *loader)
{
	struct loaded_module *loaded = loader->loaded;

	for (size_t i = 0; i < NR_MODULE_TEXTS; i++)
		loaded->texts[i].bytes = xcalloc(loaded->texts[i].size + 1, 1);
	for (size_t i = 0; i < loader->addresses.count; i++) {
		u64 address = loader->addresses.items[i];
		struct byte_cursor code =
			elf_section_bytes(address ? elf_getscn(loader->file->elf, i) : NULL);
		u8 *place = loaded_module_bytes(loaded, address, code.left);

		if (place && code.left)
			memcpy(place, code.at, code.left);
	}
}

static int read_symbols(struct loader *loader)
{
	Elf *elf = loader->file->elf;
	const char *name;
	GElf_Sym symbol;

	loader->symbols = elf_find_section(elf, ".symtab");
	if (!loader->symbols)
		return fail("%s has no symbols; give --elf the file that was loaded",
			    loader->file->path);
	for (int i = 0; (name = elf_symbol(elf, loader->symbols, i, &symbol)); i++) {
		u64 base = address_of_section(loader, symbol.st_shndx);

		if (base && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
			*vec_push(&loader->loaded->functions) = (struct kernel_symbol){
				.address = base + symbol.st_value,
				.size = symbol.st_size,
				.name = name,
				.global = GELF_ST_BIND(symbol.st_info) != STB_LOCAL,
			};
	}
	return 0;
}

/* @base is the address of the section that is relocated, or 0 if that is a table and not code. */
static void read_relocations(const struct loader *loader, Elf_Scn *section, u64 base,
			     struct relocations *relocations)
{
	Elf_Data *data = elf_getdata(section, NULL);
	const char *name;
	GElf_Rela entry;
	GElf_Sym symbol;

	for (int i = 0; gelf_getrela(data, i, &entry) &&
			(name = elf_symbol(loader->file->elf, loader->symbols,
					   (int)GELF_R_SYM(entry.r_info), &symbol));
	     i++) {
		struct relocation *relocation = vec_push(&relocations->list);
		u64 start = address_of_section(loader, symbol.st_shndx);

		*relocation = (struct relocation){
			.place = base + entry.r_offset,
			.type = GELF_R_TYPE(entry.r_info),
			.addend = entry.r_addend,
			.symbol = start ? start + symbol.st_value : 0,
			.name = symbol.st_shndx == SHN_UNDEF ? name : NULL,
		};
		/* The targets of the module's own static calls are unknown, and become gaps. */
		if (base && start && symbol.st_shndx == loader->trampolines)
			*relocation = (struct relocation){ relocation->place, R_X86_64_PLT32,
							   .addend = entry.r_addend };
	}
}

static void read_all_relocations(const struct loader *loader)
{
	struct loaded_module *loaded = loader->loaded;
	Elf *elf = loader->file->elf;
	Elf_Scn *alternatives = elf_find_section(elf, ".altinstructions");
	Elf_Scn *jump_labels = elf_find_section(elf, "__jump_table");
	GElf_Shdr header;

	loaded->alternatives = elf_section_bytes(alternatives);
	elf_for_each_section(section, &header, elf) {
		u64 base = address_of_section(loader, header.sh_info);

		if (header.sh_type != SHT_RELA || !header.sh_info)
			continue;
		if (base)
			read_relocations(loader, section, base, &loaded->of_code);
		else if (header.sh_info == elf_ndxscn(alternatives))
			read_relocations(loader, section, 0, &loaded->of_alternatives);
		else if (header.sh_info == elf_ndxscn(jump_labels))
			read_relocations(loader, section, 0, &loaded->of_jump_labels);
	}
}

int module_file_load(const struct module_file *file, const struct simple_pt_module *facts,
		     struct loaded_module *loaded)
{
	struct loader loader = { .file = file, .loaded = loaded };
	int error;

	*loaded = (struct loaded_module){
		.path = file->path,
		.texts = { [MODULE_CORE].address = facts->text,
			   [MODULE_INIT].address = facts->init },
	};
	error = lay_out(&loader, facts) ?: read_symbols(&loader);
	if (!error) {
		copy_code(&loader);
		read_all_relocations(&loader);
	}
	vec_free(&loader.addresses);
	return error;
}

void loaded_module_free(struct loaded_module *loaded)
{
	for (size_t i = 0; i < NR_MODULE_TEXTS; i++)
		free(loaded->texts[i].bytes);
	vec_free(&loaded->functions);
	vec_free(&loaded->of_code.list);
	vec_free(&loaded->of_alternatives.list);
	vec_free(&loaded->of_jump_labels.list);
}

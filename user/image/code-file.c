// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <gelf.h>
#include <libiberty/demangle.h>
#include <string.h>

/* libiberty has its own. */
#undef ARRAY_SIZE

#include "base/text.h"
#include "image/code-file.h"
#include "image/elf-symbols.h"

static void set_name(struct symbol *symbol, char *name)
{
	symbol->name_length = strnlen(name, MAX_SYMBOL_LENGTH);
	name[symbol->name_length] = '\0';
	symbol->name = make_printable(name);
}

struct code_file *code_file_in_memory(const char *path, const u8 *bytes, size_t size)
{
	struct code_file *file = xcalloc(1, sizeof(*file));

	file->path = xstrdup(path);
	file->bytes = (struct mapped_file){ bytes ?: (const u8 *)"", size };
	file->borrows_bytes = true;
	file->directory = -1;
	file->location = xstrdup("");
	file->whole.size = size;
	set_name(&file->whole, xstrdup(basename(path)));
	return file;
}

struct code_file *code_file_open(int directory, const char *location, int flags, const char *path)
{
	struct mapped_file bytes;
	struct code_file *file;

	if (map_file(directory, location, flags, &bytes))
		return NULL;
	file = code_file_in_memory(path, bytes.data, bytes.size);
	file->borrows_bytes = false;
	file->directory = directory;
	free(file->location);
	file->location = xstrdup(location);
	return file;
}

void code_file_free(void *pointer)
{
	struct code_file *file = pointer;

	vec_for_each(symbol, &file->symbols)
		free(symbol->name);
	vec_free(&file->symbols);
	if (!file->borrows_bytes)
		unmap_file(&file->bytes);
	free(file->whole.name);
	free(file->location);
	free(file->path);
	free(file);
}

int code_file_segments(const struct code_file *file, struct load_segments *segments)
{
	GElf_Phdr header;
	size_t count;
	int error;
	Elf *elf;

	elf_version(EV_CURRENT);
	elf = elf_memory((char *)file->bytes.data, file->bytes.size);
	error = elf_getphdrnum(elf, &count);
	for (int i = 0; !error && (size_t)i < count && gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_filesz)
			*vec_push(&segments->list) = (struct load_segment){
				.address = header.p_vaddr,
				.physical_address = header.p_paddr,
				.offset = header.p_offset,
				.size = header.p_filesz,
				.executable = header.p_flags & PF_X,
			};
	elf_end(elf);
	return error ? -1 : 0;
}

static int order_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	return compare(a->offset, b->offset)			 ?:
		       compare(a->rank, b->rank)		 ?:
		       compare(strlen(a->name), strlen(b->name)) ?:
								   strcmp(a->name, b->name);
}

static void load_symbols(struct code_file *file)
{
	struct symbol *last = NULL;
	size_t kept = 0;

	file->symbols_loaded = true;
	elf_read_symbols(file);
	vec_sort(&file->symbols, order_symbols);
	vec_for_each(symbol, &file->symbols) {
		/* Drops aliases, and labels inside a function. */
		if (last && symbol->offset - last->offset < max(last->size, 1ULL)) {
			free(symbol->name);
			continue;
		}
		last = &file->symbols.items[kept++];
		*last = *symbol;
	}
	file->symbols.count = kept;
}

/* What follows an '@' is no part of the mangled name: "@plt". */
static void demangle(struct symbol *symbol)
{
	const char *suffix = strchrnul(symbol->name, '@');
	__autofree char *mangled = xasprintf("%.*s", (int)(suffix - symbol->name), symbol->name);
	__autofree char *plain = cplus_demangle(mangled, DMGL_AUTO | DMGL_PARAMS | DMGL_ANSI);
	char *old = symbol->name;

	set_name(symbol, xasprintf("%s%s", plain ?: mangled, suffix));
	free(old);
}

const struct symbol *code_file_symbol(struct code_file *file, u64 offset)
{
	struct symbol *symbol;
	size_t before;

	if (!file->symbols_loaded)
		load_symbols(file);
	before = vec_partition_point(&file->symbols, item, item->offset <= offset);
	if (!before)
		return &file->whole;
	symbol = &file->symbols.items[before - 1];
	/* Assembly code often gives no size; such a symbol reaches to the next. */
	if (symbol->size && offset - symbol->offset >= symbol->size)
		return &file->whole;
	if (!symbol->name_length)
		demangle(symbol);
	return symbol;
}

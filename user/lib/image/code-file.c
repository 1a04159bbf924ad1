// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <gelf.h>
#include <string.h>

#include "lib/base/elf-file.h"
#include "lib/base/text.h"
#include "lib/image/code-file.h"
#include "lib/image/go-table.h"
#include "lib/image/symbol-names.h"

struct code_file *code_file_in_memory(const char *path, const u8 *bytes, size_t size)
{
	struct code_file *file = xcalloc(1, sizeof(*file));

	file->path = xstrdup(path);
	file->bytes = (struct mapped_file){ bytes ?: (const u8 *)"", size };
	file->borrows_bytes = true;
	file->directory = -1;
	pthread_mutex_init(&file->naming, NULL);
	file->location = xstrdup("");
	file->whole.size = size;
	file->whole.name = make_printable(xasprintf("%.*s", MAX_SYMBOL_LENGTH, basename(path)));
	file->whole.name_length = strlen(file->whole.name);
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

	vec_free_each(&file->symbols, symbol, symbol_free_names(symbol));
	vec_free_each(&file->linker_names, name, free(*name));
	vec_free(&file->symbol_map.ranges);
	if (!file->borrows_bytes)
		unmap_file(&file->bytes);
	free(file->whole.name);
	free(file->location);
	free(file->path);
	free(file);
}

int code_file_segments(const struct code_file *file, struct load_segments *segments)
{
	__autoelf Elf *elf = elf_from_memory(&file->bytes);
	GElf_Phdr header;
	size_t count;

	if (file->kernel_build) {
		*vec_push(&segments->list) = file->kernel_text;
		return 0;
	}
	if (elf_getphdrnum(elf, &count))
		return -1;
	for (int i = 0; (size_t)i < count && gelf_getphdr(elf, i, &header); i++)
		if (header.p_type == PT_LOAD && header.p_filesz)
			*vec_push(&segments->list) = (struct load_segment){
				.address = header.p_vaddr,
				.physical_address = header.p_paddr,
				.offset = header.p_offset,
				.size = header.p_filesz,
				.executable = header.p_flags & PF_X,
			};
	return 0;
}

bool code_file_is_go(struct code_file *file)
{
	if (file->go == GO_UNKNOWN) {
		__autoelf Elf *elf = elf_from_memory(&file->bytes);

		file->go = elf_is_from_go(elf) ? GO_PRESENT : GO_ABSENT;
	}
	return file->go == GO_PRESENT;
}

/* Of symbols that start together, the longer come first, and those without a size last. */
static int order_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->offset != b->offset || a->size != b->size)
		return compare(a->offset, b->offset) ?: compare(b->size, a->size);
	return compare(a->rank, b->rank)			 ?:
		       compare(strlen(a->name), strlen(b->name)) ?:
								   strcmp(a->name, b->name);
}

static u64 end_of(u64 offset, u64 size)
{
	return offset + min(size, U64_MAX - offset);
}

/* Joins each symbol's aliases to it, and drops the labels inside a function. */
static void merge_symbols(struct code_file *file)
{
	struct symbol *last = NULL;
	size_t kept = 0;
	u64 covered = 0;

	vec_reserve(&file->linker_names, file->symbols.count);
	vec_for_each(symbol, &file->symbols) {
		bool is_alias = last && symbol->offset == last->offset &&
				(symbol->size == last->size || !symbol->size);
		char *name = symbol->name;

		if (is_alias ? !strcmp(name, *vec_last(&file->linker_names)) :
			       !symbol->size && symbol->offset < covered) {
			free(name);
			continue;
		}
		if (!is_alias) {
			last = &file->symbols.items[kept++];
			*last = *symbol;
			last->name = NULL;
			last->linker_names = file->linker_names.items + file->linker_names.count;
			covered = max(covered, end_of(last->offset, last->size));
		}
		*vec_push(&file->linker_names) = name;
		last->nr_linker_names++;
	}
	file->symbols.count = kept;
}

static void load_symbols(struct code_file *file)
{
	file->symbols_loaded = true;
	elf_read_symbols(file);
	vec_sort(&file->symbols, order_symbols);
	merge_symbols(file);
	for (size_t i = 0; i < file->symbols.count; i++) {
		const struct symbol *symbol = &file->symbols.items[i];
		u64 end = end_of(symbol->offset, symbol->size ?: symbol->reach ?: U64_MAX);

		if (!symbol->size && i + 1 < file->symbols.count)
			end = min(end, symbol[1].offset);
		address_map_add(&file->symbol_map, symbol->offset, end, i);
	}
	address_map_sort(&file->symbol_map);
	file->has_symbol_map = true;
}

static void name_symbol(struct code_file *file, struct symbol *symbol)
{
	pthread_mutex_lock(&file->naming);
	if (!symbol->name) {
		char *name = symbol_shown_name(symbol->linker_names[0]);

		symbol->name_length = strlen(name);
		__atomic_store_n(&symbol->name, name, __ATOMIC_RELEASE);
	}
	pthread_mutex_unlock(&file->naming);
}

const struct symbol *code_file_symbol(struct code_file *file, u64 offset)
{
	const struct map_range *range;
	struct symbol *symbol;

	if (!file->symbols_loaded)
		load_symbols(file);
	range = address_map_find(&file->symbol_map, offset);
	if (!range)
		return &file->whole;
	symbol = &file->symbols.items[range->value];
	if (!__atomic_load_n(&symbol->name, __ATOMIC_ACQUIRE))
		name_symbol(file, symbol);
	return symbol;
}

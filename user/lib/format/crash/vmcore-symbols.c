// SPDX-License-Identifier: GPL-2.0 OR MIT
/* A dump may be damaged, or made to mislead, so every count from it has a limit. */
#include <string.h>

#include "lib/base/build-id.h"
#include "lib/base/message.h"
#include "lib/base/text.h"
#include "lib/format/crash/vmcore.h"

#define MAX_SYMBOLS	(2 * MIB)
#define MAX_MODULES	4096
#define MAX_NAME	512
#define NR_TOKENS	256
#define MAX_TOKEN_BYTES (64 * KIB)
#define MODULE_NAME_LEN 56
#define BUILD_ID_SIZE	20
/* Of all modules together. */
#define MAX_RODATA_SIZE (512 * MIB)

/* x86-64's page tables, in whose last gigabyte the modules lie. */
#define PAGE	       4096
#define TABLE_ENTRIES  512
#define ENTRY_PRESENT  BIT(0)
#define ENTRY_HUGE     BIT(7)
#define ENTRY_NO_EXEC  BIT(63)
#define ENTRY_ADDRESS  0x000ffffffffff000ULL
#define MODULES_START  0xffffffffc0000000ULL
#define MODULES_TABLES 504
#define NAMELESS_OWNER "__nameless"
#define NAMELESS_PAGES 32

struct kernel_tables {
	u16 token_index[NR_TOKENS];
	char tokens[MAX_TOKEN_BYTES + 1];
	u64 base;
	u64 next_name;
};

static void put_symbol(FILE *list, u64 address, char type, char *name, const char *owner)
{
	name[strcspn(name, "\t\n ")] = '\0';
	fprintf(list, "%016llx %c %s%s%s%s\n", address, type > ' ' ? type : '?', name,
		owner ? "\t[" : "", owner ?: "", owner ? "]" : "");
}

/*
 * A kallsyms name is a length of one or two bytes, and then that many tokens. The first character
 * of the expansion is the symbol's type.
 */
static void expand_name(struct vmcore *vmcore, struct kernel_tables *tables, char name[MAX_NAME])
{
	size_t length = vmcore_number(vmcore, tables->next_name++, 1);
	char *end = name;
	u8 tokens[MAX_NAME];

	if (length & 0x80)
		length = (length & 0x7f) | vmcore_number(vmcore, tables->next_name++, 1) << 7;
	vmcore_read(vmcore, tables->next_name, tokens, min(length, sizeof(tokens)));
	tables->next_name += length;
	memset(name, 0, 2);
	for (size_t i = 0; i < min(length, sizeof(tokens)); i++) {
		const char *token = tables->tokens + tables->token_index[tokens[i]];

		end = mempcpy(end, token, strnlen(token, name + MAX_NAME - 1 - end));
	}
	*end = '\0';
}

int vmcore_list_kernel(struct vmcore *vmcore, FILE *list)
{
	__autofree struct kernel_tables *tables = xcalloc(1, sizeof(*tables));
	u64 count = vmcore_number(vmcore, vmcore_symbol(vmcore, "kallsyms_num_syms"), sizeof(u32));
	__autofree s32 *offsets = xcalloc(min(count, MAX_SYMBOLS) + 1, sizeof(s32));
	char name[MAX_NAME];
	bool counts_down;

	if (!count || count > MAX_SYMBOLS)
		return fail(
			"cannot find the kernel's symbols in %s; it must be a whole dump of Linux 6.0 or later",
			vmcore->path);
	tables->base = vmcore_word(vmcore, vmcore_symbol(vmcore, "kallsyms_relative_base"));
	tables->next_name = vmcore_symbol(vmcore, "kallsyms_names");
	vmcore_read(vmcore, vmcore_symbol(vmcore, "kallsyms_token_index"), tables->token_index,
		    sizeof(tables->token_index));
	vmcore_read(vmcore, vmcore_symbol(vmcore, "kallsyms_token_table"), tables->tokens,
		    MAX_TOKEN_BYTES);
	vmcore_read(vmcore, vmcore_symbol(vmcore, "kallsyms_offsets"), offsets,
		    count * sizeof(s32));

	/* If per-CPU symbols are absolute, they are positive, and all others are negative. */
	counts_down = offsets[count - 1] < 0;
	vmcore->failures = 0;
	for (size_t i = 0; i < count && !vmcore->failures; i++) {
		u64 address = tables->base + (u32)offsets[i];

		if (counts_down)
			address = offsets[i] < 0 ? tables->base - 1 - offsets[i] : (u64)offsets[i];
		expand_name(vmcore, tables, name);
		put_symbol(list, address, name[0], name + 1, NULL);
	}
	return vmcore->failures ? fail("%s lacks part of the kernel's symbols; was it cut short?",
				       vmcore->path) :
				  0;
}

/* A flag for each page of the modules' area. */
struct pages {
	bool executable[MODULES_TABLES * TABLE_ENTRIES];
	bool named[MODULES_TABLES * TABLE_ENTRIES];
};

/* Returns how many symbols it has gone through, up to @limit. */
static u64 list_module(struct vmcore *vmcore, const struct simple_pt_index *index, u64 module,
		       u64 limit, struct pages *pages, FILE *list)
{
	u64 tables = vmcore_word(vmcore, module + index->module_kallsyms);
	u64 count =
		min(vmcore_number(vmcore, tables + index->kallsyms_num_symtab, sizeof(u32)), limit);
	u64 symbols = vmcore_word(vmcore, tables + index->kallsyms_symtab);
	u64 names = vmcore_word(vmcore, tables + index->kallsyms_strtab);
	u64 types = vmcore_word(vmcore, tables + index->kallsyms_typetab);
	char owner[MODULE_NAME_LEN + 1] = "", name[MAX_NAME] = "";
	Elf64_Sym symbol;

	vmcore_read(vmcore, module + index->module_name, owner, MODULE_NAME_LEN);
	make_printable(owner);
	for (u64 i = 1; i < count &&
			vmcore_read(vmcore, symbols + i * sizeof(symbol), &symbol, sizeof(symbol));
	     i++) {
		char type = (char)vmcore_number(vmcore, types + i, 1);
		u64 page = (symbol.st_value - MODULES_START) / PAGE;

		vmcore_read(vmcore, names + symbol.st_name, name, sizeof(name) - 1);
		if (*name)
			put_symbol(list, symbol.st_value, type, name, owner);
		if (page < ARRAY_SIZE(pages->named))
			pages->named[page] = true;
	}
	return count;
}

static bool read_table(struct vmcore *vmcore, u64 entry, u64 mask, u64 table[TABLE_ENTRIES])
{
	return (entry & (ENTRY_PRESENT | ENTRY_HUGE)) == ENTRY_PRESENT &&
	       vmcore_read_physical(vmcore, entry & mask, table, PAGE);
}

static u64 number_in_note(struct vmcore *vmcore, const char *key)
{
	__autofree char *text = vmcore_note(vmcore, key);

	return text ? strtoull(text, NULL, 10) : 0;
}

static void find_executable_pages(struct vmcore *vmcore, struct pages *pages)
{
	u64 mask = ENTRY_ADDRESS & ~number_in_note(vmcore, "NUMBER(sme_mask)");
	int levels = number_in_note(vmcore, "NUMBER(pgtable_l5_enabled)") ? 3 : 2;
	u64 upper[TABLE_ENTRIES], lowest[TABLE_ENTRIES];

	vmcore_read(vmcore, vmcore_symbol(vmcore, "init_top_pgt"), upper, PAGE);
	while (levels--)
		if (!read_table(vmcore, upper[TABLE_ENTRIES - 1], mask, upper))
			return;
	for (size_t table = 0; table < MODULES_TABLES; table++) {
		bool has_table = read_table(vmcore, upper[table], mask, lowest);

		for (size_t i = 0; i < TABLE_ENTRIES; i++) {
			u64 entry = has_table ? lowest[i] : upper[table];

			pages->executable[table * TABLE_ENTRIES + i] =
				(entry & (ENTRY_PRESENT | ENTRY_NO_EXEC)) == ENTRY_PRESENT;
		}
	}
}

/*
 * Names the executable pages that have no symbols: trampolines, thunks and BPF programs. Every
 * crash's trace ends in such a page, that of the module's own kprobe.
 */
static void list_nameless(const struct pages *pages, FILE *list)
{
	for (size_t first = 0, end; first < ARRAY_SIZE(pages->executable); first = end + 1) {
		bool named = false;

		for (end = first; end < ARRAY_SIZE(pages->executable) && pages->executable[end];
		     end++)
			named |= pages->named[end];
		if (named || end == first)
			continue;
		for (size_t page = first; page < end; page += NAMELESS_PAGES)
			put_symbol(list, MODULES_START + page * PAGE, 't',
				   (char[]){ "generated_code" }, NAMELESS_OWNER);
		put_symbol(list, MODULES_START + end * PAGE, 'd', (char[]){ "end" },
			   NAMELESS_OWNER);
	}
}

/* Few kernels keep a module's build ID, but its note is always among the read-only data. */
static char *find_build_id(struct vmcore *vmcore, u64 address, size_t size)
{
	static const struct {
		Elf64_Nhdr header;
		char owner[4];
	} note = { { sizeof(note.owner), BUILD_ID_SIZE, NT_GNU_BUILD_ID }, "GNU" };
	__autofree u8 *data = xcalloc(size + BUILD_ID_SIZE, 1);
	const u8 *found;

	vmcore_read(vmcore, address, data, size);
	found = memmem(data, size, &note, sizeof(note));
	return found ? build_id_text(found + sizeof(note), BUILD_ID_SIZE) : NULL;
}

/* Returns how many bytes it may have searched, up to @limit. */
static u64 add_build_id(struct vmcore *vmcore, const struct simple_pt_index *index, u64 module,
			u64 limit, struct table *build_ids)
{
	u64 size =
		min(vmcore_number(vmcore, module + index->module_rodata_size, sizeof(u32)), limit);
	u64 rodata = vmcore_word(vmcore, module + index->module_rodata);
	char name[MODULE_NAME_LEN + 1] = "";
	void **build_id;

	vmcore_read(vmcore, module + index->module_name, name, MODULE_NAME_LEN);
	build_id = table_slot(build_ids, name, strlen(name));
	*build_id = *build_id ?: find_build_id(vmcore, rodata, size);
	return size;
}

void vmcore_list_modules(struct vmcore *vmcore, const struct simple_pt_index *index, u64 head,
			 FILE *list, struct table *build_ids)
{
	__autofree struct pages *pages = xcalloc(1, sizeof(*pages));
	u64 symbols_left = MAX_SYMBOLS, rodata_left = index->module_rodata ? MAX_RODATA_SIZE : 0;
	u64 link = vmcore_word(vmcore, head);

	for (int i = 0; link && link != head && i < MAX_MODULES; i++) {
		u64 module = link - index->module_list;

		symbols_left -= list_module(vmcore, index, module, symbols_left, pages, list);
		if (rodata_left)
			rodata_left -= add_build_id(vmcore, index, module, rodata_left, build_ids);
		link = vmcore_word(vmcore, link);
	}
	find_executable_pages(vmcore, pages);
	list_nameless(pages, list);
}

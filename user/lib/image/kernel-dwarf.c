// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <elfutils/libdwfl.h>

#include "lib/base/message.h"
#include "lib/base/table.h"
#include "lib/capture/kernel-debug-file.h"
#include "lib/image/debug-info.h"
#include "lib/image/dwarf-units.h"

/* A copy of kernel code starts at its first symbol, but its section may start this much earlier. */
#define MAX_PADDING 4096
/* The address for sections that are not in the copy: far from any kernel, but not 0. */
#define SPARE_ADDRESS 0x10000

/* A function name that helps to line the file up with the copy. It must be unique in both. */
struct common_function {
	u64 address; /* in the copy */
	u32 nr_in_copy;
	u32 nr_in_file;
	GElf_Sym symbol;
};

struct placer {
	Elf *elf;
	bool is_relocatable;
	struct table functions; /* by name */
	/* What to add to a symbol's value: by section if it is relocatable, else at index 0. */
	VEC(struct {
		bool is_known;
		u64 value;
	})
	shifts;
};

static void list_copy(struct placer *placer, struct code_file *file)
{
	const struct load_segment *text = &file->kernel_text;

	/* The first lookup loads the file's symbols. */
	code_file_symbol(file, 0);
	vec_for_each(symbol, &file->symbols) {
		for (u32 i = 0; i < symbol->nr_linker_names; i++) {
			const char *name = symbol->linker_names[i];
			struct common_function *function = table_record(
				&placer->functions, name, strlen(name), sizeof(*function));

			function->address = symbol->offset - text->offset + text->address;
			function->nr_in_copy++;
		}
	}
}

static void list_file(struct placer *placer)
{
	Elf_Scn *table = elf_find_section(placer->elf, ".symtab");
	const char *name;
	GElf_Shdr section;
	GElf_Sym symbol;

	for (int i = 1; (name = elf_symbol(placer->elf, table, i, &symbol)); i++) {
		struct common_function *function =
			table_get(&placer->functions, name, strlen(name));

		if (!function ||
		    !gelf_getshdr(elf_getscn(placer->elf, symbol.st_shndx), &section) ||
		    !(section.sh_flags & SHF_EXECINSTR))
			continue;
		function->nr_in_file++;
		function->symbol = symbol;
	}
}

/* Fails unless there are such functions, and they all agree. */
static bool find_shifts(struct placer *placer)
{
	table_for_each(entry, &placer->functions) {
		const struct common_function *function = entry->value;
		u64 value = function->address - function->symbol.st_value;
		typeof(placer->shifts.items) shift;

		if (function->nr_in_copy != 1 || function->nr_in_file != 1)
			continue;
		shift = vec_slot(&placer->shifts,
				 placer->is_relocatable ? function->symbol.st_shndx : 0);
		if (shift->is_known && shift->value != value)
			return false;
		shift->is_known = true;
		shift->value = value;
	}
	return placer->shifts.count;
}

static void place_sections(struct placer *placer)
{
	u64 spare = SPARE_ADDRESS;
	GElf_Shdr header;

	elf_for_each_section(section, &header, placer->elf) {
		typeof(placer->shifts.items) shift = vec_slot(&placer->shifts, elf_ndxscn(section));

		if (!(header.sh_flags & SHF_ALLOC))
			continue;
		header.sh_addr = shift->is_known ? shift->value : spare;
		spare += header.sh_size + 1;
		gelf_update_shdr(section, &header);
	}
}

/* Gives libdwfl its own reference to the ELF file that is already open. */
static int lend_elf(Dwfl_Module *module, void **elf, const char *name, Dwarf_Addr base, char **path,
		    Elf **result)
{
	*result = elf_begin(-1, ELF_C_READ, *elf);
	return -1;
}

static int keep_address(Dwfl_Module *module, void **state, const char *name, Dwarf_Addr base,
			const char *section, GElf_Word index, const GElf_Shdr *header,
			Dwarf_Addr *address)
{
	*address = header->sh_addr;
	return 0;
}

/* libdwfl applies the relocations of the DWARF in place. Returns NULL, or what went wrong. */
static const char *relocate(Elf *elf)
{
	static const Dwfl_Callbacks callbacks = { lend_elf, find_no_debuginfo, keep_address, NULL };
	Dwfl *dwfl = dwfl_begin(&callbacks);
	Dwfl_Module *module = dwfl_report_module(dwfl, "", 0, U64_MAX);
	const char *fault;
	Dwarf_Addr bias;
	void **state;

	if (dwfl_module_info(module, &state, NULL, NULL, NULL, NULL, NULL, NULL))
		*state = elf;
	dwfl_report_end(dwfl, NULL, NULL);
	fault = dwfl_module_getdwarf(module, &bias) ? NULL : dwfl_errmsg(-1);
	dwfl_end(dwfl);
	return fault;
}

static bool is_relocatable(Elf *elf)
{
	GElf_Ehdr header;

	return gelf_getehdr(elf, &header) && header.e_type == ET_REL;
}

bool kernel_dwarf_locate(Elf *elf, struct code_file *file, u64 *bias)
{
	struct placer placer = { .elf = elf, .is_relocatable = is_relocatable(elf) };
	bool fits;

	list_copy(&placer, file);
	list_file(&placer);
	fits = find_shifts(&placer);
	if (fits && placer.is_relocatable)
		place_sections(&placer);
	else if (fits)
		*bias = placer.shifts.items->value;
	table_free(&placer.functions, free);
	vec_free(&placer.shifts);
	return fits;
}

/* Returns NULL, or why @elf does not fit. Sets *@bias to what must be added to its addresses. */
static const char *fit(Elf *elf, struct code_file *file, struct dwarf_memory *memory, u64 *bias)
{
	if (!kernel_dwarf_locate(elf, file, bias))
		return "its functions are not where they ran";
	return is_relocatable(elf) ? dwarf_sections_prepare(elf, memory) ?: relocate(elf) : NULL;
}

/* A build may have several ranges of code, but gets only one notice. */
#define explain_once(build, ...)               \
	do {                                   \
		if (!(build)->was_explained)   \
			notice(__VA_ARGS__);   \
		(build)->was_explained = true; \
	} while (0)

static void seek_debug_file(struct kernel_build *build)
{
	const char *id = build->build_id;
	__autofree char *downloaded = NULL;

	build->was_sought = true;
	kernel_debug_file_find(build);
	/* The ID comes from the capture, and becomes part of a URL and of a path. */
	if (!build->debug_file && id && !id[strspn(id, "0123456789abcdef")])
		downloaded = debuginfod_debug_file(build->path, id);
	if (downloaded)
		kernel_debug_file_offer(build, downloaded);
}

/* Only the kernel gets a notice for a missing file, since there may be hundreds of modules. */
static void explain_absence(struct kernel_build *build)
{
	if (build->unfit)
		explain_once(build, "%s lacks lines: %s", build->path, build->unfit);
	else if (!strcmp(build->path, KERNEL_PATH) && !build->capture->symfs &&
		 !build->capture->vmlinux)
		explain_once(
			build,
			"%s lacks lines: install its debug package, or give --vmlinux FILE; for a module of your own, give --symfs with its build folder",
			build->path);
}

bool kernel_dwarf_open(struct dwarf_units *units, const struct code_file *file, bool is_quiet)
{
	const struct load_segment *text = &file->kernel_text;
	struct kernel_build *build = file->kernel_build;
	const char *fault;
	u64 bias = 0;
	Elf *elf;

	if (!build->was_sought)
		seek_debug_file(build);
	elf = build->debug_file ? kernel_debug_file_open(build->debug_file) : NULL;
	if (!elf) {
		if (!is_quiet)
			explain_absence(build);
		return build->unfit;
	}
	*vec_push(&units->memory.files) = elf;
	fault = fit(elf, (struct code_file *)file, &units->memory, &bias);
	if (fault) {
		explain_once(build, "%s lacks lines: %s does not fit, since %s", build->path,
			     build->debug_file, fault);
		return true;
	}
	if (!build->build_id)
		explain_once(
			build,
			"warning: the capture has no build ID for %s; if %s is another build, its lines are wrong",
			build->path, build->debug_file);
	if (dwarf_units_open(units, elf, build->debug_file, build->debug_file))
		dwarf_units_move(units, bias, text->address - MAX_PADDING,
				 text->address + text->size);
	return units->has_complained;
}

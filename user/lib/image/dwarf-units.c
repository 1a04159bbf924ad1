// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <dwarf.h>
#include <elfutils/libdwelf.h>

#include "lib/base/message.h"
#include "lib/image/debug-info.h"
#include "lib/image/dwarf-units.h"

#define MAX_ENTRY_DEPTH 1024

struct unit_reader {
	struct dwarf_units *units;
	struct source_unit *unit;
	Dwarf_Die *root;
	Dwarf_Files *files;
	const struct split_unit *split; /* NULL if the entries are in the file itself */
	struct address_map ranges;	/* of the latest entry; not sorted */
	struct origin_finder origins;
};

static bool complain(struct dwarf_units *units, const char *fault)
{
	if (!units->has_complained)
		notice("cannot read the DWARF of %s: %s; lines will be missing", units->path,
		       fault);
	units->has_complained = true;
	return false;
}

static void open_shared(struct dwarf_units *units)
{
	const void *build_id;
	const char *name;
	ssize_t size = dwelf_dwarf_gnu_debugaltlink(units->dwarf, &name, &build_id);
	Elf *elf = size > 0 ? shared_debug_file_open(units->path, name, build_id, size) : NULL;

	if (size <= 0)
		return;
	*vec_push(&units->memory.files) = elf;
	if (elf && !dwarf_sections_prepare(elf, &units->memory))
		units->shared = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	dwarf_setalt(units->dwarf, units->shared);
	units->lacks_shared = !units->shared;
	if (units->lacks_shared)
		notice("%s lacks inlined functions, and functions in coverage: a part of its DWARF is in %s, which is missing or from another build",
		       units->split.program, name);
}

bool dwarf_units_open(struct dwarf_units *units, Elf *elf, const char *path, const char *program)
{
	const char *fault = dwarf_sections_prepare(elf, &units->memory);
	Dwarf_CU *unit = NULL;
	GElf_Shdr header;
	Dwarf_Die root;
	int status;
	u8 type;

	units->path = path;
	units->split = (struct split_files){ .program = program,
					     .skeletons = elf,
					     .memory = &units->memory };
	units->dwarf = fault ? NULL : dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	if (!units->dwarf)
		return complain(units, fault ?: dwarf_errmsg(-1));
	open_shared(units);
	split_find_package(&units->split, program);
	split_find_package(&units->split, path);
	units->line_tables = dwarf_section_bytes(elf, "line");
	elf_for_each_section(section, &header, elf)
		if (header.sh_flags & SHF_EXECINSTR)
			address_map_add(&units->code, header.sh_addr,
					header.sh_addr + header.sh_size, 0);
	address_map_sort(&units->code);
	while (!(status = dwarf_get_units(units->dwarf, unit, &unit, NULL, &type, &root, NULL))) {
		if (!root.addr)
			complain(units, "a unit is of an unknown version");
		else if (type != DW_UT_type && type != DW_UT_partial)
			*vec_push(&units->roots) = root;
	}
	if (status < 0)
		complain(units, dwarf_errmsg(-1));
	return true;
}

void dwarf_units_move(struct dwarf_units *units, u64 bias, u64 start, u64 end)
{
	units->bias = bias;
	vec_for_each(range, &units->code.ranges) {
		range->start = max(range->start, start - bias);
		range->end = min(range->end, end - bias);
	}
	vec_keep_if(&units->code.ranges, range, range->start < range->end);
}

void dwarf_units_close(struct dwarf_units *units)
{
	dwarf_end(units->dwarf);
	dwarf_end(units->shared);
	dwarf_memory_free(&units->memory);
	vec_free(&units->code.ranges);
	vec_free(&units->roots);
}

/* Adds to @map the ranges of @entry that the linker has kept. */
static void add_ranges(struct unit_reader *reader, Dwarf_Die *entry, struct address_map *map,
		       size_t value)
{
	u64 bias = reader->units->bias;
	Dwarf_Addr base, start, end;

	reader->ranges.ranges.count = 0;
	if (reader->split)
		split_unit_ranges(reader->split, entry, &reader->ranges);
	else
		for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;)
			address_map_add(&reader->ranges, start, end, 0);
	vec_for_each(range, &reader->ranges.ranges)
		if (address_map_find(&reader->units->code, range->start))
			address_map_add(map, range->start + bias, range->end + bias, value);
}

/*
 * libdw mistakes a DWARF 4 skeleton that has children for a split unit, and gives it the first line
 * table. So a skeleton's table is requested by offset. The search for its unit starts after @hint.
 */
static Dwarf_Files *files_of(struct dwarf_units *units, Dwarf_Die *root, Dwarf_CU *hint)
{
	Dwarf_Files *files = NULL;
	Dwarf_Off next;

	if (split_file_name(root))
		dwarf_next_lines(units->dwarf, dwarf_number_of(root, DW_AT_stmt_list), &next, &hint,
				 &files, NULL, NULL, NULL);
	else
		dwarf_getsrcfiles(root, &files, NULL);
	return files;
}

static void read_rows(struct unit_reader *reader)
{
	struct dwarf_units *units = reader->units;
	Dwarf_Die *root = reader->root;

	if (!dwarf_hasattr(root, DW_AT_stmt_list))
		return;
	reader->files = files_of(units, root, root > units->roots.items ? root[-1].cu : NULL);
	if (reader->files)
		line_program_run(
			cursor_from(units->line_tables, dwarf_number_of(root, DW_AT_stmt_list)),
			reader->files, &units->code, reader->unit);
	else
		complain(units, dwarf_errmsg(-1));
	vec_for_each(row, &reader->unit->rows)
		row->address += units->bias;
}

void dwarf_units_map(struct dwarf_units *units, struct address_map *map)
{
	for (size_t i = 0; i < units->roots.count; i++) {
		struct source_unit unit = {};
		struct unit_reader reader = { units, &unit, .root = &units->roots.items[i] };

		add_ranges(&reader, reader.root, map, ~i);
		/* A unit need not list its addresses. */
		if (!reader.ranges.ranges.count)
			read_rows(&reader);
		source_unit_sort(&unit);
		vec_for_each(sequence, &unit.sequences.ranges)
			address_map_add(map, sequence->start, sequence->end, ~i);
		source_unit_free(&unit);
		vec_free(&reader.ranges.ranges);
	}
}

/* After link-time optimisation or dwz, the file number may refer to another unit's table. */
static const char *path_of(const struct unit_reader *reader, Dwarf_Die *entry, unsigned int name)
{
	Dwarf_Files *files = reader->files;
	Dwarf_Attribute attribute;
	Dwarf_Word number;
	Dwarf_Die root;

	if (dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &number))
		return NULL;
	if (!reader->split && attribute.cu != reader->root->cu) {
		dwarf_cu_die(attribute.cu, &root, NULL, NULL, NULL, NULL, NULL, NULL);
		files = files_of(reader->units, &root, NULL);
	}
	return dwarf_filesrc(files, number, NULL, NULL);
}

/* Returns 1 + the index of the new scope, or 0 if the entry has no code. */
static size_t add_scope(struct unit_reader *reader, Dwarf_Die *entry, size_t caller)
{
	struct source_unit *unit = reader->unit;
	size_t first = unit->scope_map.ranges.count;
	struct source_scope scope = { .caller = caller };

	add_ranges(reader, entry, &unit->scope_map, unit->scopes.count);
	if (first == unit->scope_map.ranges.count)
		return 0;
	if (!caller) {
		scope.name = dwarf_text_of(entry, DW_AT_linkage_name) ?:
				     dwarf_text_of(entry, DW_AT_MIPS_linkage_name);
		scope.start = unit->scope_map.ranges.items[first].start;
		scope.end = unit->scope_map.ranges.items[first].end;
		scope.returns_value = dwarf_hasattr_integrate(entry, DW_AT_type);
	} else {
		struct source_origin *origin = origin_find(&reader->origins, unit, entry);

		origin->path = origin->path ?: path_of(reader, entry, DW_AT_decl_file);
		scope.origin = origin;
		scope.name = origin->name;
	}
	scope.name = scope.name ?: dwarf_text_of(entry, DW_AT_name);
	scope.path = path_of(reader, entry, caller ? DW_AT_call_file : DW_AT_decl_file);
	scope.line = (int)dwarf_number_of(entry, caller ? DW_AT_call_line : DW_AT_decl_line);
	*vec_push(&unit->scopes) = scope;
	return unit->scopes.count;
}

/* Functions may be anywhere: in namespaces, in types, and in other functions. */
static void read_scopes(struct unit_reader *reader, Dwarf_Die *parent, size_t outer,
			unsigned int depth)
{
	Dwarf_Die entry;

	if (depth > MAX_ENTRY_DEPTH || dwarf_child(parent, &entry))
		return;
	do {
		int tag = dwarf_tag(&entry);
		size_t scope = outer;

		if (tag == DW_TAG_subprogram)
			scope = add_scope(reader, &entry, 0);
		else if (tag == DW_TAG_inlined_subroutine && outer)
			scope = add_scope(reader, &entry, outer);
		read_scopes(reader, &entry, scope, depth + 1);
	} while (!dwarf_siblingof(&entry, &entry));
}

void dwarf_unit_identify(struct dwarf_units *units, size_t index, struct source_unit *unit)
{
	Dwarf_Die *root = &units->roots.items[index];
	const char *name = dwarf_text_of(root, DW_AT_name);
	u64 language = dwarf_number_of(root, DW_AT_language);

	/* Go names a package, Rust a part of a crate, and gcc's link-time units are "<artificial>". */
	if (name && *name != '<' && language != DW_LANG_Go && language != DW_LANG_Rust)
		unit->name = name;
	unit->directory = dwarf_text_of(root, DW_AT_comp_dir);
}

void dwarf_unit_read(struct dwarf_units *units, size_t index, struct source_unit *unit)
{
	struct unit_reader reader = { units, unit, .root = &units->roots.items[index] };
	struct split_unit split = {};
	Dwarf_Die *root = reader.root;

	dwarf_unit_identify(units, index, unit);
	read_rows(&reader);
	/* Without its split unit, a skeleton may still have the inlined functions. */
	if (unit->rows.count && split_file_name(root) &&
	    split_unit_open(&units->split, root, &split)) {
		reader.split = &split;
		root = &split.root;
	}
	unit->producer = dwarf_text_of(root, DW_AT_producer);
	if (unit->rows.count && !units->lacks_shared)
		read_scopes(&reader, root, 0, 0);
	source_unit_sort(unit);
	origin_finder_free(&reader.origins);
	split_unit_close(&split);
	vec_free(&reader.ranges.ranges);
}

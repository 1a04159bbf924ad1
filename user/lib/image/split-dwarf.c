// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The formats are in sections 7.3.5 and 7.25 of the DWARF 5 standard. */
#include <dwarf.h>

#include "lib/base/file.h"
#include "lib/base/message.h"
#include "lib/image/split-dwarf.h"

#define INDEX_HEADER_SIZE 16

/* With the numbers by which a package's index calls them. */
static const struct {
	const char *name;
	u32 id;
} packed_sections[NR_PACKED_SECTIONS] = {
	{ ".debug_info.dwo", 1 },
	{ ".debug_abbrev.dwo", 3 },
	{ ".debug_str_offsets.dwo", 6 },
	{ ".debug_rnglists.dwo", 8 },
};

const char *split_file_name(Dwarf_Die *root)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(root, DW_AT_dwo_name, &attribute) ?:
					dwarf_attr(root, DW_AT_GNU_dwo_name, &attribute));
}

void split_find_package(struct split_files *files, const char *path)
{
	__autofree char *name = xasprintf("%s.dwp", path);
	Elf *elf = files->package ? NULL : elf_take_fd(open_regular(name, 0));
	Elf_Scn *index = elf_find_section(elf, ".debug_cu_index");

	if (!index || dwarf_sections_prepare(elf, files->memory)) {
		elf_end(elf);
		return;
	}
	*vec_push(&files->memory->files) = files->package = elf;
	files->index = elf_section_bytes(index);
	for (size_t i = 0; i < NR_PACKED_SECTIONS; i++)
		files->packed[i] =
			elf_section_bytes(elf_find_section(elf, packed_sections[i].name));
	/* Each unit is to look like a file of its own. */
	dwarf_section_hide(index);
	dwarf_section_hide(elf_find_section(elf, ".debug_tu_index"));
	dwarf_section_hide(elf_find_section(elf, ".debug_types.dwo"));
}

static u32 word_of(struct byte_cursor words, u64 index)
{
	return cursor_number_at(words, index * sizeof(u32), sizeof(u32));
}

/* The unit's row in the index's tables, from 1; or 0. */
static u64 find_row(struct byte_cursor index, u64 id)
{
	struct byte_cursor ids = cursor_from(index, INDEX_HEADER_SIZE);
	u64 nr_slots = word_of(index, 3), slot = id, row = 1;

	for (u64 i = 0; i < nr_slots && row; i++, slot += id >> 32 | 1) {
		slot &= nr_slots - 1;
		row = word_of(ids, 2 * nr_slots + slot);
		if (cursor_number_at(ids, slot * sizeof(u64), sizeof(u64)) == id)
			return row;
	}
	return 0;
}

static bool select_in_package(struct split_files *files, u64 id)
{
	u64 nr_columns = (u8)word_of(files->index, 1), nr_rows = word_of(files->index, 2);
	u64 row = find_row(files->index, id), nr_slots = word_of(files->index, 3);
	/* A row that names the columns, then the rows of offsets, then those of sizes. */
	struct byte_cursor table = cursor_from(
		files->index, INDEX_HEADER_SIZE + nr_slots * (sizeof(u64) + sizeof(u32)));

	for (size_t i = 0; row && i < NR_PACKED_SECTIONS; i++) {
		struct byte_cursor part = {};

		for (u64 column = 0; column < nr_columns; column++) {
			if (word_of(table, column) != packed_sections[i].id)
				continue;
			part = cursor_from(files->packed[i],
					   word_of(table, row * nr_columns + column));
			part = cursor_take(&part,
					   word_of(table, (nr_rows + row) * nr_columns + column));
		}
		dwarf_section_replace(elf_find_section(files->package, packed_sections[i].name),
				      part.at, part.left);
	}
	return row;
}

static u64 id_of(Dwarf_CU *unit)
{
	uint64_t id = 0;

	dwarf_cu_info(unit, NULL, NULL, NULL, NULL, &id, NULL, NULL);
	return id;
}

/* With -fdebug-types-section, gcc gives each type a section of that name too. */
static void hide_type_units(Elf *elf)
{
	GElf_Shdr header;

	elf_for_each_section(section, &header, elf) {
		struct byte_cursor unit = {};

		if (!strcmp(elf_section_name(elf, &header), ".debug_info.dwo"))
			unit = elf_section_bytes(section);
		if (cursor_number_at(unit, 4, 2) == 5 &&
		    cursor_number_at(unit, 6, 1) == DW_UT_split_type &&
		    word_of(unit, 0) + sizeof(u32) == unit.left)
			dwarf_section_hide(section);
	}
}

static bool open_in(Elf *elf, u64 id, struct split_unit *unit)
{
	hide_type_units(elf);
	unit->dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
	for (Dwarf_CU *at = NULL;
	     !dwarf_get_units(unit->dwarf, at, &at, NULL, NULL, &unit->root, NULL);) {
		if (id_of(at) != id)
			continue;
		unit->entries = dwarf_section_bytes(elf, "info.dwo");
		unit->range_lists = dwarf_section_bytes(elf, "rnglists.dwo");
		return true;
	}
	split_unit_close(unit);
	return false;
}

/* Returns NULL, or what is wrong with the file. */
static const char *open_file(struct split_files *files, const char *path, u64 id,
			     struct split_unit *unit)
{
	Elf *elf = elf_take_fd(open_regular(path, 0));

	if (!elf)
		return access(path, F_OK) ? "is missing" : "cannot be read";
	*vec_push(&files->memory->files) = elf;
	if (dwarf_sections_prepare(elf, files->memory))
		return "is damaged";
	return open_in(elf, id, unit) ? NULL : "is from another build";
}

/* Looks for the .dwo file where the compiler wrote it, and then beside the program. */
static bool open_by_name(struct split_files *files, Dwarf_Die *skeleton, struct split_unit *unit)
{
	const char *name = split_file_name(skeleton), *program = files->program, *fault;
	const char *folder = *name == '/' ? NULL : dwarf_text_of(skeleton, DW_AT_comp_dir);
	__autofree char *written = xasprintf("%s%s%s", folder ?: "", folder ? "/" : "", name);
	__autofree char *below = path_beside(program, name);
	__autofree char *beside = path_beside(program, basename(name));
	u64 id = id_of(skeleton->cu);

	fault = open_file(files, written, id, unit);
	if (!fault || !open_file(files, below, id, unit) || !open_file(files, beside, id, unit))
		return true;
	if (!files->has_complained)
		notice("%s lacks inlined functions, and functions in coverage: its split DWARF %s %s%s; supply that build's, or %s.dwp",
		       program, written, fault,
		       files->package ? ", and the package does not have it" : "", program);
	files->has_complained = true;
	return false;
}

bool split_unit_open(struct split_files *files, Dwarf_Die *skeleton, struct split_unit *unit)
{
	u64 id = id_of(skeleton->cu);
	Dwarf_Half version = 0;
	Dwarf_Addr base = 0;

	*unit = (struct split_unit){};
	if (!(select_in_package(files, id) && open_in(files->package, id, unit)) &&
	    !open_by_name(files, skeleton, unit))
		return false;
	dwarf_cu_info(skeleton->cu, &version, NULL, NULL, NULL, NULL, &unit->address_size,
		      &unit->offset_size);
	dwarf_lowpc(skeleton, &base);
	unit->base_address = base;
	unit->is_dwarf_5 = version >= 5;
	unit->addresses = cursor_from(dwarf_section_bytes(files->skeletons, "addr"),
				      dwarf_number_of(skeleton, DW_AT_addr_base) ?:
					      dwarf_number_of(skeleton, DW_AT_GNU_addr_base));
	if (!unit->is_dwarf_5)
		unit->range_lists = cursor_from(dwarf_section_bytes(files->skeletons, "ranges"),
						dwarf_number_of(skeleton, DW_AT_GNU_ranges_base));
	return true;
}

void split_unit_close(struct split_unit *unit)
{
	dwarf_end(unit->dwarf);
	unit->dwarf = NULL;
}

static u64 address_at(const struct split_unit *unit, u64 index)
{
	return cursor_number_at(unit->addresses, index * unit->address_size, unit->address_size);
}

/* The bytes of @attribute's value. libdw would look for the skeleton to make sense of it. */
static struct byte_cursor value_of(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
	return cursor_from(unit->entries, (size_t)attribute->valp - (size_t)unit->entries.at);
}

static bool read_address(const struct split_unit *unit, const Dwarf_Attribute *attribute,
			 u64 *address)
{
	struct byte_cursor value = value_of(unit, attribute);
	unsigned int form = attribute->form;

	if (form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index)
		*address = address_at(unit, cursor_uleb128(&value));
	else if (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4)
		*address = address_at(unit, cursor_number(&value, form - DW_FORM_addrx1 + 1));
	else
		return false;
	return true;
}

static void read_dwarf_4_list(const struct split_unit *unit, struct byte_cursor list,
			      struct address_map *ranges)
{
	u64 base = unit->base_address,
	    new_base = unit->address_size == sizeof(u32) ? U32_MAX : U64_MAX;

	for (;;) {
		u64 start = cursor_number(&list, unit->address_size);
		u64 end = cursor_number(&list, unit->address_size);

		if (!start && !end)
			return;
		if (start == new_base)
			base = end;
		else
			address_map_add(ranges, base + start, base + end, 0);
	}
}

/* A split unit has no relocations, so entries that hold a literal address cannot occur. */
static void read_dwarf_5_list(const struct split_unit *unit, struct byte_cursor list,
			      struct address_map *ranges)
{
	u64 base = unit->base_address;

	for (;;) {
		u8 kind = cursor_number(&list, 1);
		u64 first = cursor_uleb128(&list), start = address_at(unit, first);

		if (kind == DW_RLE_base_addressx)
			base = start;
		else if (kind == DW_RLE_startx_endx)
			address_map_add(ranges, start, address_at(unit, cursor_uleb128(&list)), 0);
		else if (kind == DW_RLE_startx_length)
			address_map_add(ranges, start, start + cursor_uleb128(&list), 0);
		else if (kind == DW_RLE_offset_pair)
			address_map_add(ranges, base + first, base + cursor_uleb128(&list), 0);
		else
			return;
	}
}

static struct byte_cursor find_list(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
	struct byte_cursor value = value_of(unit, attribute);
	/* The offsets of the lists follow the header. */
	struct byte_cursor offsets =
		cursor_from(unit->range_lists, unit->offset_size == sizeof(u32) ? 12 : 20);

	if (attribute->form != DW_FORM_rnglistx)
		return cursor_from(unit->range_lists, cursor_number(&value, unit->offset_size));
	return cursor_from(offsets,
			   cursor_number_at(offsets, cursor_uleb128(&value) * unit->offset_size,
					    unit->offset_size));
}

void split_unit_ranges(const struct split_unit *unit, Dwarf_Die *entry, struct address_map *ranges)
{
	Dwarf_Attribute attribute;
	u64 start, end;

	if (dwarf_attr(entry, DW_AT_ranges, &attribute)) {
		(unit->is_dwarf_5 ? read_dwarf_5_list :
				    read_dwarf_4_list)(unit, find_list(unit, &attribute), ranges);
	} else if (dwarf_attr(entry, DW_AT_low_pc, &attribute) &&
		   read_address(unit, &attribute, &start) &&
		   dwarf_attr(entry, DW_AT_high_pc, &attribute)) {
		if (!read_address(unit, &attribute, &end))
			end = start + dwarf_number_of(entry, DW_AT_high_pc);
		address_map_add(ranges, start, end, 0);
	}
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The formats are those of the Linux Standard Base, and of gcc's tables of call sites. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include "lib/base/elf-file.h"
#include "lib/image/unwind-tables.h"

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE	0x70

struct call_site {
	u64 start;
	u64 end;
	u64 pad;
};

/* The tables of one file. Each list is in the order of its offsets. */
struct table_reader {
	const struct code_file *file;
	struct load_segments segments;
	unsigned int pointer_size;
	u64 entry_point; /* 0 if there is none */
	VEC(struct unwind_entry) entries;
	/* Most traces have no exception, so these are read when they are first needed. */
	bool has_sites;
	VEC(struct call_site) sites;
	VEC(u64) pads;
};

/* @bias turns the cursor's pointer into the address that those bytes have in the program. */
static u64 take_encoded(const struct table_reader *reader, struct byte_cursor *cursor, u64 bias,
			u8 encoding)
{
	u64 base = (encoding & ENCODING_BASE) == DW_EH_PE_pcrel ? (size_t)cursor->at + bias : 0;
	u64 value;

	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		value = cursor_number(cursor, reader->pointer_size);
		break;
	case DW_EH_PE_uleb128:
		value = cursor_uleb128(cursor);
		break;
	case DW_EH_PE_udata4:
		value = cursor_number(cursor, 4);
		break;
	case DW_EH_PE_sdata4:
		value = (s32)cursor_number(cursor, 4);
		break;
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		value = cursor_number(cursor, 8);
		break;
	default:
		cursor->left = 0;
		return 0;
	}
	return value ? base + value : 0;
}

/* The file's size if no segment has @address. */
static u64 offset_of(const struct table_reader *reader, u64 address)
{
	u64 size = reader->file->bytes.size;

	vec_for_each(segment, &reader->segments.list)
		if (address - segment->address < segment->size)
			return min(address - segment->address + segment->offset, size);
	return size;
}

static void read_call_sites(struct table_reader *reader, const struct unwind_entry *entry)
{
	const struct mapped_file *bytes = &reader->file->bytes;
	struct byte_cursor cursor = cursor_from((struct byte_cursor){ bytes->data, bytes->size },
						offset_of(reader, entry->call_sites));
	u64 bias = entry->call_sites - (size_t)cursor.at;
	u64 start = entry->code.offset, pads = start, done = start, size;
	u8 encoding = cursor_number(&cursor, 1);

	if (encoding != DW_EH_PE_omit)
		pads = offset_of(reader, take_encoded(reader, &cursor, bias, encoding));
	/* Skip the offset of the table of caught types. */
	if (cursor_number(&cursor, 1) != DW_EH_PE_omit)
		cursor_uleb128(&cursor);
	encoding = cursor_number(&cursor, 1);
	size = cursor_uleb128(&cursor);
	cursor = cursor_take(&cursor, size);
	/* Tables that overlap could otherwise list far more sites than the file has bytes. */
	while (cursor.left && reader->sites.count < bytes->size / 4) {
		struct call_site site;

		site.start = start + take_encoded(reader, &cursor, bias, encoding);
		site.end = site.start + take_encoded(reader, &cursor, bias, encoding);
		site.pad = take_encoded(reader, &cursor, bias, encoding);
		cursor_uleb128(&cursor);
		/* LLVM's size for one part's table includes the tables of later parts. */
		if (site.start < done || site.end > start + entry->code.size)
			return;
		done = site.end;
		if (!site.pad)
			continue;
		site.pad += pads;
		*vec_push(&reader->sites) = site;
		*vec_push(&reader->pads) = site.pad;
	}
}

/*
 * A function's unwind rules begin by advancing past its first instruction. Those of a split-off
 * part begin by describing the frame that already exists.
 */
static bool describes_frame(u8 rule)
{
	return rule == DW_CFA_def_cfa || rule == DW_CFA_def_cfa_offset ||
	       rule == DW_CFA_def_cfa_register || (rule & DW_CFA_restore) == DW_CFA_offset;
}

static void read_function(struct table_reader *reader, const Dwarf_CIE *common,
			  struct byte_cursor fde, u64 bias)
{
	struct byte_cursor data = { common->augmentation_data, common->augmentation_data_size };
	u8 code_encoding = DW_EH_PE_absptr, table_encoding = DW_EH_PE_omit;
	struct unwind_entry entry = {};
	struct byte_cursor extra;
	u64 extra_size;

	for (const char *letter = common->augmentation; *letter; letter++) {
		if (*letter == 'P')
			take_encoded(reader, &data, 0, cursor_number(&data, 1));
		else if (*letter == 'L')
			table_encoding = cursor_number(&data, 1);
		else if (*letter == 'R')
			code_encoding = cursor_number(&data, 1);
	}
	entry.code.offset = offset_of(reader, take_encoded(reader, &fde, bias, code_encoding));
	entry.code.size = take_encoded(reader, &fde, bias, code_encoding & ENCODING_FORMAT);
	extra_size = cursor_uleb128(&fde);
	extra = fde;
	if (table_encoding != DW_EH_PE_omit)
		entry.call_sites = take_encoded(reader, &extra, bias, table_encoding);
	entry.begins_in_frame = describes_frame(cursor_number_at(fde, extra_size, 1));
	if (entry.code.size)
		*vec_push(&reader->entries) = entry;
}

static void read_frames(struct table_reader *reader, Elf_Data *data, u64 address)
{
	const u8 *ident = reader->file->bytes.data;
	Dwarf_CFI_Entry entry, common;
	Dwarf_Off at = 0, unused;

	while (data && data->d_buf && !dwarf_next_cfi(ident, data, true, at, &at, &entry))
		if (!dwarf_cfi_cie_p(&entry) &&
		    !dwarf_next_cfi(ident, data, true, entry.fde.CIE_pointer, &unused, &common) &&
		    dwarf_cfi_cie_p(&common) && common.cie.augmentation_data)
			read_function(reader, &common.cie,
				      (struct byte_cursor){ entry.fde.start,
							    entry.fde.end - entry.fde.start },
				      address - (size_t)data->d_buf);
}

static void read_entries(struct table_reader *reader)
{
	const struct code_file *file = reader->file;
	__autoelf Elf *elf = elf_from_memory(&file->bytes);
	GElf_Ehdr file_header;
	GElf_Shdr header;

	if (code_file_segments(file, &reader->segments))
		return;
	reader->pointer_size = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;
	if (gelf_getehdr(elf, &file_header) && file_header.e_entry)
		reader->entry_point = offset_of(reader, file_header.e_entry);
	elf_for_each_section(section, &header, elf)
		if (!strcmp(elf_section_name(elf, &header), ".eh_frame"))
			read_frames(reader, elf_rawdata(section, NULL), header.sh_addr);
	vec_sort_by(&reader->entries, code.offset);
}

static struct table_reader *with_entries(struct unwind_tables *tables, const struct code_file *file)
{
	struct table_reader *reader =
		table_record(&tables->files, &file, sizeof(void *), sizeof(*reader));

	if (!reader->file) {
		reader->file = file;
		read_entries(reader);
	}
	return reader;
}

static const struct table_reader *with_sites(struct unwind_tables *tables,
					     const struct code_file *file)
{
	struct table_reader *reader = with_entries(tables, file);

	if (reader->has_sites)
		return reader;
	reader->has_sites = true;
	vec_for_each(entry, &reader->entries)
		if (entry->call_sites)
			read_call_sites(reader, entry);
	vec_sort_by(&reader->sites, start);
	vec_sort(&reader->pads, order_u64);
	return reader;
}

const struct unwind_entry *unwind_entry_at(struct unwind_tables *tables,
					   const struct code_file *file, u64 offset)
{
	const struct table_reader *reader = with_entries(tables, file);
	size_t before = vec_partition_point(&reader->entries, item, item->code.offset <= offset);
	const struct unwind_entry *entry = before ? &reader->entries.items[before - 1] : NULL;

	return entry && offset - entry->code.offset < entry->code.size ? entry : NULL;
}

bool is_entry_point(struct unwind_tables *tables, const struct code_file *file, u64 offset)
{
	return offset && with_entries(tables, file)->entry_point == offset;
}

bool is_landing_pad(struct unwind_tables *tables, const struct code_file *file, u64 offset)
{
	const struct table_reader *reader = with_sites(tables, file);
	size_t before = vec_partition_point(&reader->pads, pad, *pad <= offset);

	return before && reader->pads.items[before - 1] == offset;
}

u64 landing_pad_of(struct unwind_tables *tables, const struct code_file *file, u64 call)
{
	const struct table_reader *reader = with_sites(tables, file);
	size_t before = vec_partition_point(&reader->sites, site, site->start <= call);
	const struct call_site *site = before ? &reader->sites.items[before - 1] : NULL;

	return site && call < site->end ? site->pad : 0;
}

static void free_reader(void *pointer)
{
	struct table_reader *reader = pointer;

	vec_free(&reader->segments.list);
	vec_free(&reader->entries);
	vec_free(&reader->sites);
	vec_free(&reader->pads);
	free(reader);
}

void unwind_tables_free(struct unwind_tables *tables)
{
	table_free(&tables->files, free_reader);
}

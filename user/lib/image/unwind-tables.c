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

/* Past its end, it reads zeroes. */
struct cursor {
	const u8 *at;
	const u8 *end;
	u64 address;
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

static u64 take_fixed(struct cursor *cursor, unsigned int size)
{
	u64 value = 0;

	for (unsigned int i = 0; i < size && cursor->at < cursor->end; i++, cursor->address++)
		value |= (u64)*cursor->at++ << 8 * i;
	return value;
}

static u64 take_leb128(struct cursor *cursor)
{
	u64 value = 0, byte = 0x80;

	for (unsigned int shift = 0; byte & 0x80 && shift < 64; shift += 7) {
		byte = take_fixed(cursor, 1);
		value |= (byte & 0x7f) << shift;
	}
	return value;
}

static u64 take_encoded(const struct table_reader *reader, struct cursor *cursor, u8 encoding)
{
	u64 base = (encoding & ENCODING_BASE) == DW_EH_PE_pcrel ? cursor->address : 0, value;

	switch (encoding & ENCODING_FORMAT) {
	case DW_EH_PE_absptr:
		value = take_fixed(cursor, reader->pointer_size);
		break;
	case DW_EH_PE_uleb128:
		value = take_leb128(cursor);
		break;
	case DW_EH_PE_udata4:
		value = take_fixed(cursor, 4);
		break;
	case DW_EH_PE_sdata4:
		value = (s32)take_fixed(cursor, 4);
		break;
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		value = take_fixed(cursor, 8);
		break;
	default:
		cursor->at = cursor->end;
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
	struct cursor cursor = { bytes->data + offset_of(reader, entry->call_sites),
				 bytes->data + bytes->size, entry->call_sites };
	u64 start = entry->code.offset, pads = start, done = start, size;
	u8 encoding = take_fixed(&cursor, 1);

	if (encoding != DW_EH_PE_omit)
		pads = offset_of(reader, take_encoded(reader, &cursor, encoding));
	/* Skip the offset of the table of caught types. */
	if (take_fixed(&cursor, 1) != DW_EH_PE_omit)
		take_leb128(&cursor);
	encoding = take_fixed(&cursor, 1);
	size = take_leb128(&cursor);
	cursor.end = cursor.at + min(size, (u64)(cursor.end - cursor.at));
	/* Tables that overlap could otherwise list far more sites than the file has bytes. */
	while (cursor.at < cursor.end && reader->sites.count < bytes->size / 4) {
		struct call_site site;

		site.start = start + take_encoded(reader, &cursor, encoding);
		site.end = site.start + take_encoded(reader, &cursor, encoding);
		site.pad = take_encoded(reader, &cursor, encoding);
		take_leb128(&cursor);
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

static void read_function(struct table_reader *reader, const Dwarf_CIE *common, struct cursor fde)
{
	struct cursor data = { common->augmentation_data,
			       common->augmentation_data + common->augmentation_data_size, 0 };
	u8 code_encoding = DW_EH_PE_absptr, table_encoding = DW_EH_PE_omit;
	struct unwind_entry entry = {};
	struct cursor extra;
	u64 extra_size;

	for (const char *letter = common->augmentation; *letter; letter++) {
		if (*letter == 'P')
			take_encoded(reader, &data, take_fixed(&data, 1));
		else if (*letter == 'L')
			table_encoding = take_fixed(&data, 1);
		else if (*letter == 'R')
			code_encoding = take_fixed(&data, 1);
	}
	entry.code.offset = offset_of(reader, take_encoded(reader, &fde, code_encoding));
	entry.code.size = take_encoded(reader, &fde, code_encoding & ENCODING_FORMAT);
	extra_size = take_leb128(&fde);
	extra = fde;
	if (table_encoding != DW_EH_PE_omit)
		entry.call_sites = take_encoded(reader, &extra, table_encoding);
	entry.begins_in_frame =
		extra_size < (u64)(fde.end - fde.at) && describes_frame(fde.at[extra_size]);
	if (entry.code.size)
		*vec_push(&reader->entries) = entry;
}

static void read_frames(struct table_reader *reader, const u8 *ident, Elf_Data *data, u64 address)
{
	Dwarf_CFI_Entry entry, common;
	Dwarf_Off at = 0, unused;

	while (!dwarf_next_cfi(ident, data, true, at, &at, &entry))
		if (!dwarf_cfi_cie_p(&entry) &&
		    !dwarf_next_cfi(ident, data, true, entry.fde.CIE_pointer, &unused, &common) &&
		    dwarf_cfi_cie_p(&common) && common.cie.augmentation_data)
			read_function(reader, &common.cie,
				      (struct cursor){ entry.fde.start, entry.fde.end,
						       address + (entry.fde.start -
								  (const u8 *)data->d_buf) });
}

static int order_sites(const void *left, const void *right)
{
	return compare(((const struct call_site *)left)->start,
		       ((const struct call_site *)right)->start);
}

static int order_entries(const void *left, const void *right)
{
	return compare(((const struct unwind_entry *)left)->code.offset,
		       ((const struct unwind_entry *)right)->code.offset);
}

static int order_pads(const void *left, const void *right)
{
	return compare(*(const u64 *)left, *(const u64 *)right);
}

static void read_entries(struct table_reader *reader)
{
	const struct code_file *file = reader->file;
	GElf_Ehdr file_header;
	GElf_Shdr header;
	Elf_Data *data;
	Elf *elf;

	if (code_file_segments(file, &reader->segments))
		return;
	elf = elf_memory((char *)file->bytes.data, file->bytes.size);
	reader->pointer_size = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;
	if (gelf_getehdr(elf, &file_header) && file_header.e_entry)
		reader->entry_point = offset_of(reader, file_header.e_entry);
	elf_for_each_section(section, &header, elf) {
		if (strcmp(elf_section_name(elf, &header), ".eh_frame") != 0)
			continue;
		data = elf_rawdata(section, NULL);
		if (data && data->d_buf)
			read_frames(reader, file->bytes.data, data, header.sh_addr);
	}
	elf_end(elf);
	vec_sort(&reader->entries, order_entries);
}

static struct table_reader *with_entries(struct unwind_tables *tables, const struct code_file *file)
{
	void **slot = table_slot(&tables->files, &file, sizeof(void *));
	struct table_reader *reader = *slot;

	if (!reader) {
		*slot = reader = xcalloc(1, sizeof(*reader));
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
	vec_sort(&reader->sites, order_sites);
	vec_sort(&reader->pads, order_pads);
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

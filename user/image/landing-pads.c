// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The formats are those of the Linux Standard Base, and of gcc's tables of call sites. */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gelf.h>

#include "image/landing-pads.h"

#define ENCODING_FORMAT 0x0f
#define ENCODING_BASE	0x70

struct call_site {
	u64 start;
	u64 end;
	u64 pad;
};

struct call_sites {
	VEC(struct call_site) list;
};

/* Past its end, it reads zeroes. */
struct cursor {
	const u8 *at;
	const u8 *end;
	u64 address;
};

struct table_reader {
	const struct code_file *file;
	struct load_segments segments;
	struct call_sites *sites;
	unsigned int pointer_size;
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

static void read_call_sites(struct table_reader *reader, u64 function, u64 table)
{
	const struct mapped_file *bytes = &reader->file->bytes;
	struct cursor cursor = { bytes->data + offset_of(reader, table), bytes->data + bytes->size,
				 table };
	u64 start = offset_of(reader, function), pads = start, size;
	u8 encoding = take_fixed(&cursor, 1);

	if (encoding != DW_EH_PE_omit)
		pads = offset_of(reader, take_encoded(reader, &cursor, encoding));
	/* Where the caught types are listed. */
	if (take_fixed(&cursor, 1) != DW_EH_PE_omit)
		take_leb128(&cursor);
	encoding = take_fixed(&cursor, 1);
	size = take_leb128(&cursor);
	cursor.end = cursor.at + min(size, (u64)(cursor.end - cursor.at));
	/* Tables that overlap could otherwise list far more sites than the file has bytes. */
	while (cursor.at < cursor.end && reader->sites->list.count < bytes->size / 4) {
		struct call_site *site = vec_push(&reader->sites->list);

		site->start = start + take_encoded(reader, &cursor, encoding);
		site->end = site->start + take_encoded(reader, &cursor, encoding);
		site->pad = take_encoded(reader, &cursor, encoding);
		site->pad += site->pad ? pads : 0;
		take_leb128(&cursor);
	}
}

static void read_function(struct table_reader *reader, const Dwarf_CIE *common, struct cursor fde)
{
	struct cursor data = { common->augmentation_data,
			       common->augmentation_data + common->augmentation_data_size, 0 };
	u8 code_encoding = DW_EH_PE_absptr, table_encoding = DW_EH_PE_omit;
	u64 function, table;

	for (const char *letter = common->augmentation; *letter; letter++) {
		if (*letter == 'P')
			take_encoded(reader, &data, take_fixed(&data, 1));
		else if (*letter == 'L')
			table_encoding = take_fixed(&data, 1);
		else if (*letter == 'R')
			code_encoding = take_fixed(&data, 1);
	}
	if (table_encoding == DW_EH_PE_omit)
		return;
	function = take_encoded(reader, &fde, code_encoding);
	take_encoded(reader, &fde, code_encoding);
	take_leb128(&fde);
	table = take_encoded(reader, &fde, table_encoding);
	if (table)
		read_call_sites(reader, function, table);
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

static struct call_sites *read_file(const struct code_file *file)
{
	struct table_reader reader = { file, .sites = xcalloc(1, sizeof(struct call_sites)) };
	Elf_Scn *section = NULL;
	GElf_Shdr header;
	Elf_Data *data;
	size_t names;
	Elf *elf;

	if (code_file_segments(file, &reader.segments))
		return reader.sites;
	elf = elf_memory((char *)file->bytes.data, file->bytes.size);
	reader.pointer_size = gelf_getclass(elf) == ELFCLASS32 ? 4 : 8;
	while (!elf_getshdrstrndx(elf, &names) && (section = elf_nextscn(elf, section))) {
		if (!gelf_getshdr(section, &header) ||
		    strcmp(elf_strptr(elf, names, header.sh_name) ?: "", ".eh_frame") != 0)
			continue;
		data = elf_rawdata(section, NULL);
		if (data && data->d_buf)
			read_frames(&reader, file->bytes.data, data, header.sh_addr);
	}
	elf_end(elf);
	vec_free(&reader.segments.list);
	vec_sort(&reader.sites->list, order_sites);
	return reader.sites;
}

u64 landing_pad_of(struct landing_pads *pads, const struct code_file *file, u64 call)
{
	void **slot = table_slot(&pads->files, &file, sizeof(void *));
	const struct call_sites *sites = *slot ?: (*slot = read_file(file));
	size_t before = vec_partition_point(&sites->list, site, site->start <= call);

	return before && call < sites->list.items[before - 1].end ?
		       sites->list.items[before - 1].pad :
		       0;
}

static void free_sites(void *sites)
{
	vec_free(&((struct call_sites *)sites)->list);
	free(sites);
}

void landing_pads_free(struct landing_pads *pads)
{
	table_free(&pads->files, free_sites);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Linkers differ in the size of a stub and of the table's header, and few state them. So the stubs
 * are found by their code, and each reaches to the next.
 */
#include "lib/base/text.h"
#include "lib/image/debug-info.h"

#define STUB_ALIGNMENT	8
#define MAX_STUB_SIZE	32
#define THUNK_ALIGNMENT 16

/* An entry of the global offset table, and what the dynamic linker puts in it. */
struct slot {
	u64 address;
	const char *name; /* NULL for an indirect function that is known only by its resolver */
	u64 resolver;
};

struct plt_reader {
	Elf *elf;
	enum code_mode mode;
	u64 got; /* where %ebx points in position-independent code for i386 */
	VEC(struct slot) slots;
	struct plt_stubs stubs;
};

struct plt_section {
	struct byte_cursor code;
	u64 address;
};

bool is_plt_section(Elf *elf, const GElf_Shdr *header)
{
	const char *name = elf_section_name(elf, header);

	return header->sh_flags & SHF_EXECINSTR &&
	       (has_prefix(name, ".plt") || has_prefix(name, ".iplt"));
}

/* i386 keeps a relocation's addend in the place that it changes. */
static u64 word_at(Elf *elf, u64 address)
{
	GElf_Shdr header;

	elf_for_each_section(section, &header, elf)
		if (header.sh_type == SHT_PROGBITS && address - header.sh_addr < header.sh_size &&
		    header.sh_flags & SHF_ALLOC)
			return cursor_number_at(elf_section_bytes(section),
						address - header.sh_addr, sizeof(u32));
	return 0;
}

static bool get_relocation(Elf_Data *data, bool has_addend, int index, GElf_Rela *relocation)
{
	GElf_Rel plain;

	if (has_addend)
		return gelf_getrela(data, index, relocation);
	if (!gelf_getrel(data, index, &plain))
		return false;
	*relocation = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
	return true;
}

static void read_slots(struct plt_reader *reader, Elf_Scn *section, const GElf_Shdr *header)
{
	Elf_Scn *table = elf_getscn(reader->elf, header->sh_link);
	Elf_Data *relocations = elf_getdata(section, NULL);
	bool has_addend = header->sh_type == SHT_RELA;
	GElf_Rela relocation;

	for (int i = 0; get_relocation(relocations, has_addend, i, &relocation); i++) {
		struct slot slot = { .address = relocation.r_offset };
		int index = (int)GELF_R_SYM(relocation.r_info);
		GElf_Sym symbol;

		if (GELF_R_TYPE(relocation.r_info) == code_modes[reader->mode].irelative)
			slot.resolver = has_addend ? (u64)relocation.r_addend :
						     word_at(reader->elf, slot.address);
		else if (index)
			slot.name = elf_symbol(reader->elf, table, index, &symbol);
		if (slot.resolver || (slot.name && *slot.name))
			*vec_push(&reader->slots) = slot;
	}
}

/* Moves *@offset on to the next stub, and sets *@end to the end of its use of the slot. */
static const struct slot *next_stub(const struct plt_reader *reader, const struct plt_section *plt,
				    size_t *offset, size_t *end)
{
	*offset = (*offset + STUB_ALIGNMENT - 1) / STUB_ALIGNMENT * STUB_ALIGNMENT;
	for (; *offset < plt->code.left; *offset += STUB_ALIGNMENT) {
		size_t size = min(plt->code.left - *offset, (size_t)MAX_STUB_SIZE), index;
		u64 slot = reader->got;

		size = isa_plt_slot(reader->mode, plt->code.at + *offset, size,
				    plt->address + *offset, &slot);
		index = vec_partition_point(&reader->slots, item, item->address < slot);
		*end = *offset + size;
		if (size && index < reader->slots.count &&
		    reader->slots.items[index].address == slot)
			return &reader->slots.items[index];
	}
	*offset = plt->code.left;
	return NULL;
}

static size_t count_stubs(const struct plt_reader *reader)
{
	size_t count = 0;
	GElf_Shdr header;

	elf_for_each_section(section, &header, reader->elf) {
		if (!is_plt_section(reader->elf, &header))
			continue;

		struct plt_section plt = { elf_section_bytes(section), header.sh_addr };

		for (size_t at = 0, end; next_stub(reader, &plt, &at, &end); at = end)
			count++;
	}
	return count;
}

/* Linkers differ in whether %ebx points to .got.plt or .got. Take the one that fits most stubs. */
static void find_got(struct plt_reader *reader)
{
	static const char *const names[] = { ".got.plt", ".got" };
	size_t most = 0;
	u64 best = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		GElf_Shdr header;
		size_t count;

		if (!gelf_getshdr(elf_find_section(reader->elf, names[i]), &header))
			continue;
		reader->got = header.sh_addr;
		count = count_stubs(reader);
		best = count > most ? reader->got : best;
		most = max(most, count);
	}
	reader->got = best;
}

/*
 * With "-z retpolineplt", lld ends the table's header with a thunk for all stubs. Without lazy
 * binding, that is the whole header, and begins with a call. Returns where it starts, or @size.
 */
static size_t find_retpoline(enum code_mode mode, const u8 *header, size_t size)
{
	bool begins_with_call = isa_decode(mode, header, size, 0).kind == BRANCH_CALL;

	for (size_t at = 0; at < size;) {
		struct instruction insn = isa_decode(mode, header + at, size - at, 0);

		if (insn.kind == BRANCH_INVALID)
			break;
		if (insn.kind == BRANCH_RETURN)
			return begins_with_call ? 0 : at / THUNK_ALIGNMENT * THUNK_ALIGNMENT;
		at += insn.length;
	}
	return size;
}

static void add_resolver(struct plt_reader *reader, const struct plt_section *plt, size_t start,
			 size_t size)
{
	size_t thunk = find_retpoline(reader->mode, plt->code.at + start, size);
	u64 address = plt->address + start;

	if (thunk)
		*vec_push(&reader->stubs.list) = (struct plt_stub){ address, thunk, "resolve", 0 };
	if (thunk < size)
		*vec_push(&reader->stubs.list) =
			(struct plt_stub){ address + thunk, size - thunk, "retpoline", 0 };
}

/* In a file with .plt.sec, .plt holds no stubs, only the code that enters the dynamic linker. */
static void read_stubs(struct plt_reader *reader, const struct plt_section *plt)
{
	size_t start = 0, end = 0, done = 0;
	const struct slot *slot = next_stub(reader, plt, &start, &end);

	while (done < plt->code.left) {
		const struct slot *found = slot;
		size_t size = start - done;

		if (size) {
			add_resolver(reader, plt, done, size);
		} else if (found) {
			start = end;
			slot = next_stub(reader, plt, &start, &end);
			size = min(start - done, (size_t)MAX_STUB_SIZE);
			*vec_push(&reader->stubs.list) =
				(struct plt_stub){ plt->address + done, size, found->name,
						   found->resolver };
		}
		done += size;
	}
}

struct plt_stubs plt_read(Elf *elf)
{
	struct plt_reader reader = { .elf = elf };
	GElf_Shdr header;

	if (!elf_code_mode(elf, &reader.mode))
		return reader.stubs;
	elf_for_each_section(section, &header, elf)
		if ((header.sh_type == SHT_RELA || header.sh_type == SHT_REL) &&
		    header.sh_flags & SHF_ALLOC)
			read_slots(&reader, section, &header);
	vec_sort_by(&reader.slots, address);
	if (code_modes[reader.mode].plt_has_base)
		find_got(&reader);
	elf_for_each_section(section, &header, elf)
		if (is_plt_section(elf, &header))
			read_stubs(&reader, &(struct plt_section){ elf_section_bytes(section),
								   header.sh_addr });
	vec_free(&reader.slots);
	return reader.stubs;
}

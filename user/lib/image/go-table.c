// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Go's runtime defines these formats, as pcHeader, moduledata, _func and inlinedCall. */
#include "lib/image/go-table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

/* The words that follow the header's first eight bytes. */
enum header_word {
	HEADER_NR_FUNCTIONS,
	HEADER_NR_FILES,
	HEADER_TEXT, /* 0 from Go 1.26 on */
	HEADER_NAMES,
	HEADER_UNITS,
	HEADER_PATHS,
	HEADER_VALUES,
	HEADER_FUNCTIONS,
};

/* Words of the module's descriptor, which starts with the addresses of the header and the names. */
#define MODULE_TEXT		  22
#define MODULE_FUNCTION_DATA_1_18 38
#define MODULE_FUNCTION_DATA_1_20 40

/* The 32-bit fields of a function. Its lists of tables and of data follow them. */
enum function_field {
	FUNCTION_NAME = 1,
	FUNCTION_FILES = 5,
	FUNCTION_LINES,
	FUNCTION_NR_TABLES,
	FUNCTION_UNIT,
	FUNCTION_FIRST_LINE, /* from Go 1.20 on */
};

/* Places in those lists. */
#define TABLE_INLINED_CALL 2
#define DATA_INLINED_CALLS 3

#define MAX_INLINING_DEPTH 256

struct go_file {
	Elf *elf;
	size_t word_size;
};

static u32 field(struct byte_cursor record, u64 index)
{
	return cursor_number_at(record, index * sizeof(u32), sizeof(u32));
}

static bool is_data(const GElf_Shdr *header)
{
	return header->sh_type == SHT_PROGBITS && header->sh_flags & SHF_ALLOC &&
	       !(header->sh_flags & SHF_EXECINSTR);
}

static struct byte_cursor bytes_at(Elf *elf, u64 address)
{
	GElf_Shdr header;

	elf_for_each_section(section, &header, elf)
		if (is_data(&header) && address - header.sh_addr < header.sh_size)
			return cursor_from(elf_section_bytes(section), address - header.sh_addr);
	return (struct byte_cursor){};
}

/*
 * In a position-independent file, some linkers store a pointer's value only in its relocation.
 * Finds the relocation at @wanted's offset or, if that is 0, the one with @wanted's addend.
 */
static GElf_Rela find_relocation(Elf *elf, GElf_Rela wanted)
{
	GElf_Rela found;
	GElf_Shdr header;

	elf_for_each_section(section, &header, elf) {
		Elf_Data *data = header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC ?
					 elf_getdata(section, NULL) :
					 NULL;

		for (int i = 0; gelf_getrela(data, i, &found); i++)
			if (wanted.r_offset ? found.r_offset == wanted.r_offset :
					      found.r_addend == wanted.r_addend)
				return found;
	}
	return (GElf_Rela){};
}

static u64 pointer_at(const struct go_file *file, u64 address, u64 index)
{
	address += index * file->word_size;
	return cursor_number_at(bytes_at(file->elf, address), 0, file->word_size) ?:
		       (u64)find_relocation(file->elf, (GElf_Rela){ .r_offset = address }).r_addend;
}

/* The address of the module's descriptor, or 0. */
static u64 find_module(const struct go_file *file, u64 table, u64 names)
{
	size_t size = file->word_size;
	GElf_Shdr header;
	u64 place;

	elf_for_each_section(section, &header, file->elf) {
		struct byte_cursor bytes = {};

		if (is_data(&header) && header.sh_flags & SHF_WRITE)
			bytes = elf_section_bytes(section);
		for (place = header.sh_addr; bytes.left; place += size)
			if (cursor_number(&bytes, size) == table &&
			    cursor_number_at(bytes, 0, size) == names)
				return place;
	}
	place = find_relocation(file->elf, (GElf_Rela){ .r_addend = (s64)names }).r_offset;
	return place && pointer_at(file, place - size, 0) == table ? place - size : 0;
}

static bool is_header(const struct go_file *file, struct byte_cursor bytes)
{
	u32 magic = field(bytes, 0);

	return (magic == MAGIC_1_18 || magic == MAGIC_1_20) && !cursor_number_at(bytes, 4, 2) &&
	       cursor_number_at(bytes, 7, 1) == file->word_size;
}

static bool read_header(const struct go_file *file, struct byte_cursor bytes, u64 address,
			struct go_table *table)
{
	struct byte_cursor rest = cursor_from(bytes, 8);
	u64 words[HEADER_FUNCTIONS + 1], module;

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = cursor_number(&rest, file->word_size);
	*table = (struct go_table){
		.nr_functions = words[HEADER_NR_FUNCTIONS],
		.quantum = cursor_number_at(bytes, 6, 1),
		.since_1_20 = field(bytes, 0) == MAGIC_1_20,
		.names = cursor_from(bytes, words[HEADER_NAMES]),
		.units = cursor_from(bytes, words[HEADER_UNITS]),
		.paths = cursor_from(bytes, words[HEADER_PATHS]),
		.values = cursor_from(bytes, words[HEADER_VALUES]),
		.functions = cursor_from(bytes, words[HEADER_FUNCTIONS]),
	};
	if (!table->nr_functions || table->nr_functions >= table->functions.left / sizeof(u64))
		return false;
	module = find_module(file, address, address + words[HEADER_NAMES]);
	if (!module)
		return false;
	table->text = pointer_at(file, module, MODULE_TEXT);
	table->function_data =
		bytes_at(file->elf, pointer_at(file, module,
					       table->since_1_20 ? MODULE_FUNCTION_DATA_1_20 :
								   MODULE_FUNCTION_DATA_1_18));
	return true;
}

bool elf_is_from_go(Elf *elf)
{
	return elf_find_section(elf, ".go.buildinfo") || elf_find_section(elf, ".gopclntab") ||
	       elf_find_section(elf, ".note.go.buildid");
}

bool go_table_find(Elf *elf, struct go_table *table)
{
	struct go_file file = { elf, gelf_getclass(elf) == ELFCLASS32 ? sizeof(u32) : sizeof(u64) };
	GElf_Shdr header;

	if (!elf_is_from_go(elf))
		return false;
	elf_for_each_section(section, &header, elf) {
		const char *name = elf_section_name(elf, &header);
		struct byte_cursor bytes = {};

		/* The system's linker merges the table's section into this one. */
		if (strstr(name, ".gopclntab") || !strcmp(name, ".data.rel.ro"))
			bytes = elf_section_bytes(section);
		for (u64 at = 0; at < bytes.left; at += file.word_size)
			if (is_header(&file, cursor_from(bytes, at)) &&
			    read_header(&file, cursor_from(bytes, at), header.sh_addr + at, table))
				return true;
	}
	return false;
}

/*
 * The function list holds pairs of entry address and record offset, then the
 * last function's end.
 */
static struct byte_cursor record_of(const struct go_table *table, size_t index)
{
	return cursor_from(table->functions, field(table->functions, 2 * index + 1));
}

struct go_function go_table_function(const struct go_table *table, size_t index)
{
	return (struct go_function){
		cursor_string_at(table->names, field(record_of(table, index), FUNCTION_NAME)),
		table->text + field(table->functions, 2 * index),
		table->text + field(table->functions, 2 * index + 2),
	};
}

/* Reads a table that gives a value to each stretch of a function. */
struct value_reader {
	struct byte_cursor bytes;
	u8 quantum;
	bool started;
	u32 value;
	u64 end; /* of the stretch that has it; U64_MAX past the last, where the value is -1 */
};

static void next_value(struct value_reader *reader)
{
	u32 change = cursor_uleb128(&reader->bytes);

	if (!reader->bytes.left || (!change && reader->started)) {
		*reader = (struct value_reader){ .value = U32_MAX, .end = U64_MAX };
		return;
	}
	reader->started = true;
	/* The sign is in the lowest bit. */
	reader->value += change >> 1 ^ -(change & 1);
	reader->end += (u64)(u32)cursor_uleb128(&reader->bytes) * reader->quantum;
}

static struct value_reader first_value(const struct go_table *table, u32 offset, u64 start)
{
	struct value_reader reader = { .quantum = table->quantum, .value = U32_MAX, .end = start };

	if (offset)
		reader.bytes = cursor_from(table->values, offset);
	next_value(&reader);
	return reader;
}

static void read_rows(const struct go_table *table, struct byte_cursor record,
		      const struct go_function *function, struct source_unit *unit)
{
	struct value_reader file =
		first_value(table, field(record, FUNCTION_FILES), function->start);
	struct value_reader line =
		first_value(table, field(record, FUNCTION_LINES), function->start);
	u64 address = function->start;

	while (max(file.end, line.end) <= function->end) {
		u32 path = field(table->units, (u64)field(record, FUNCTION_UNIT) + file.value);

		*vec_push(&unit->rows) = (struct line_row){
			.address = address,
			.path = cursor_string_at(table->paths, path),
			.line = (int)line.value,
			.is_statement = true,
		};
		address = min(file.end, line.end);
		if (file.end == address)
			next_value(&file);
		if (line.end == address)
			next_value(&line);
	}
	*vec_push(&unit->rows) = (struct line_row){ .address = address, .ends_sequence = true };
}

struct inlining {
	const struct go_table *table;
	struct source_unit *unit;
	u64 start;
	struct byte_cursor calls;
	struct address_map call_map; /* to indexes of calls */
	VEC(size_t) scopes;	     /* by call: 1 + the index of its scope, once it has one */
};

/*
 * 1 + the index of the scope at @address. An inlined call's record points to an instruction that
 * has the caller's line.
 */
static size_t scope_at(struct inlining *inlining, u64 address, unsigned int depth)
{
	const struct map_range *range = address_map_find(&inlining->call_map, address);
	bool since_1_20 = inlining->table->since_1_20;
	struct source_unit *unit = inlining->unit;
	const struct line_row *row;
	struct byte_cursor call;
	size_t caller;

	if (!range || depth > MAX_INLINING_DEPTH)
		return 1;
	call = cursor_from(inlining->calls, range->value * (since_1_20 ? 16 : 20));
	if (!call.left)
		return 1;
	if (*vec_slot(&inlining->scopes, range->value))
		return inlining->scopes.items[range->value];
	address = inlining->start + field(call, since_1_20 ? 2 : 4);
	caller = scope_at(inlining, address, depth + 1);
	row = source_unit_row(unit, address);
	*vec_push(&unit->scopes) = (struct source_scope){
		.name = cursor_string_at(inlining->table->names, field(call, since_1_20 ? 1 : 3)),
		.path = row ? row->path : NULL,
		.line = row ? row->line : 0,
		.caller = caller,
	};
	return inlining->scopes.items[range->value] = unit->scopes.count;
}

static void read_inlined_calls(const struct go_table *table, struct byte_cursor record, u64 start,
			       struct source_unit *unit)
{
	struct inlining inlining = { .table = table, .unit = unit, .start = start };
	u64 tables = FUNCTION_FIRST_LINE + table->since_1_20 + 1;
	u32 nr_tables = field(record, FUNCTION_NR_TABLES),
	    nr_data = field(record, tables - 1) >> 24;
	struct value_reader call;

	if (nr_tables <= TABLE_INLINED_CALL || nr_data <= DATA_INLINED_CALLS)
		return;
	inlining.calls = cursor_from(table->function_data,
				     field(record, tables + nr_tables + DATA_INLINED_CALLS));
	call = first_value(table, field(record, tables + TABLE_INLINED_CALL), start);
	for (; call.end != U64_MAX; start = call.end, next_value(&call))
		if (call.value != U32_MAX)
			address_map_add(&inlining.call_map, start, call.end, call.value);
	address_map_sort(&inlining.call_map);
	vec_for_each(range, &inlining.call_map.ranges)
		address_map_add(&unit->scope_map, range->start, range->end,
				scope_at(&inlining, range->start, 0) - 1);
	vec_free(&inlining.call_map.ranges);
	vec_free(&inlining.scopes);
}

void go_table_read(const struct go_table *table, size_t index, struct source_unit *unit)
{
	struct go_function function = go_table_function(table, index);
	struct byte_cursor record = record_of(table, index);

	read_rows(table, record, &function, unit);
	source_unit_sort(unit);
	*vec_push(&unit->scopes) = (struct source_scope){
		.name = function.name,
		.path = unit->rows.items->path,
		.line = table->since_1_20 ? (int)field(record, FUNCTION_FIRST_LINE) :
					    unit->rows.items->line,
		.start = function.start,
		.end = function.end,
	};
	read_inlined_calls(table, record, function.start, unit);
	address_map_sort(&unit->scope_map);
}

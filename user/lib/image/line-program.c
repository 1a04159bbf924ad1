// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Runs the program of a DWARF line table. libdw does that too, but merges all sequences by address,
 * so that the lines of functions which the linker threw away fall among those of real code.
 * The names are those of section 6.2 of the DWARF 5 standard.
 */
#include <dwarf.h>

#include "lib/image/dwarf-units.h"

#define MAX_OPCODE 255

struct line_machine {
	struct byte_cursor program;
	struct byte_cursor standard_opcode_lengths;
	u8 minimum_instruction_length;
	bool default_is_stmt;
	s8 line_base;
	u8 line_range;
	u8 opcode_base;
	Dwarf_Files *files;
	const struct address_map *code;
	struct source_unit *unit;
	size_t first_row; /* of the present sequence */
	struct line_row row;
};

static bool read_header(struct line_machine *machine, struct byte_cursor table)
{
	u64 length = cursor_number(&table, sizeof(u32));
	size_t offset_size = length == U32_MAX ? sizeof(u64) : sizeof(u32);
	struct byte_cursor header;
	u16 version;

	if (length == U32_MAX)
		length = cursor_number(&table, sizeof(u64));
	table = cursor_take(&table, length);
	version = cursor_number(&table, sizeof(u16));
	/* The sizes of an address and of a segment selector. */
	cursor_take(&table, version >= 5 ? 2 : 0);
	length = cursor_number(&table, offset_size);
	header = cursor_take(&table, length);
	machine->program = table;
	machine->minimum_instruction_length = cursor_number(&header, 1);
	/* The operations in an instruction, which matters only to VLIW processors. */
	cursor_take(&header, version >= 4);
	machine->default_is_stmt = cursor_number(&header, 1);
	machine->line_base = (s8)cursor_number(&header, 1);
	machine->line_range = cursor_number(&header, 1);
	machine->opcode_base = cursor_number(&header, 1);
	machine->standard_opcode_lengths = header;
	return machine->line_range && machine->opcode_base;
}

static void begin_sequence(struct line_machine *machine)
{
	machine->first_row = machine->unit->rows.count;
	machine->row = (struct line_row){
		.path = dwarf_filesrc(machine->files, 1, NULL, NULL),
		.line = 1,
		.is_statement = machine->default_is_stmt,
	};
}

/* Drops a sequence for code that the linker discarded; it starts at 0 or outside all code. */
static void close_sequence(struct line_machine *machine)
{
	struct source_unit *unit = machine->unit;

	if (unit->rows.count == machine->first_row)
		return;
	vec_last(&unit->rows)->ends_sequence = true;
	if (!address_map_find(machine->code, unit->rows.items[machine->first_row].address))
		unit->rows.count = machine->first_row;
	machine->first_row = unit->rows.count;
}

static void add_row(struct line_machine *machine)
{
	struct source_unit *unit = machine->unit;

	/* Addresses must not decrease within a sequence, or the binary search would fail. */
	if (unit->rows.count > machine->first_row &&
	    machine->row.address < vec_last(&unit->rows)->address)
		close_sequence(machine);
	*vec_push(&unit->rows) = machine->row;
}

static void advance(struct line_machine *machine, u64 operations, u64 lines)
{
	machine->row.address += operations * machine->minimum_instruction_length;
	machine->row.line = (int)(machine->row.line + lines);
}

static void run_extended(struct line_machine *machine)
{
	u64 length = cursor_uleb128(&machine->program);
	struct byte_cursor operands = cursor_take(&machine->program, length);
	u8 opcode = cursor_number(&operands, 1);

	if (opcode == DW_LNE_set_address) {
		machine->row.address = cursor_number(&operands, operands.left);
	} else if (opcode == DW_LNE_end_sequence) {
		add_row(machine);
		close_sequence(machine);
		begin_sequence(machine);
	}
}

static void run_standard(struct line_machine *machine, u8 opcode)
{
	struct byte_cursor *program = &machine->program;

	switch (opcode) {
	case DW_LNS_copy:
		add_row(machine);
		break;
	case DW_LNS_advance_pc:
		advance(machine, cursor_uleb128(program), 0);
		break;
	case DW_LNS_advance_line:
		advance(machine, 0, cursor_leb128(program, true));
		break;
	case DW_LNS_set_file:
		machine->row.path =
			dwarf_filesrc(machine->files, cursor_uleb128(program), NULL, NULL);
		break;
	case DW_LNS_set_column:
		machine->row.column = cursor_uleb128(program);
		break;
	case DW_LNS_negate_stmt:
		machine->row.is_statement = !machine->row.is_statement;
		break;
	case DW_LNS_const_add_pc:
		advance(machine, (MAX_OPCODE - machine->opcode_base) / machine->line_range, 0);
		break;
	case DW_LNS_fixed_advance_pc:
		machine->row.address += cursor_number(program, sizeof(u16));
		break;
	default:
		for (u8 left = cursor_number_at(machine->standard_opcode_lengths, opcode - 1, 1);
		     left; left--)
			cursor_uleb128(program);
	}
}

void line_program_run(struct byte_cursor table, Dwarf_Files *files, const struct address_map *code,
		      struct source_unit *unit)
{
	struct line_machine machine = { .files = files, .code = code, .unit = unit };

	if (!read_header(&machine, table))
		return;
	begin_sequence(&machine);
	while (machine.program.left) {
		u8 opcode = cursor_number(&machine.program, 1);
		int special = opcode - machine.opcode_base;

		if (special >= 0) {
			advance(&machine, special / machine.line_range,
				machine.line_base + special % machine.line_range);
			add_row(&machine);
		} else if (opcode) {
			run_standard(&machine, opcode);
		} else {
			run_extended(&machine);
		}
	}
	close_sequence(&machine);
}

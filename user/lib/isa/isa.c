// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Dispatches each operation to the instruction set of its mode. */
#include <elf.h>

#include "lib/base/unaligned.h"
#include "lib/isa/isa.h"

const struct mode_facts code_modes[NR_CODE_MODES] = {
	[MODE_X86_64] = { &x86_isa,
			  { "i386:x86-64", 16, 7 },
			  EM_X86_64,
			  .irelative = R_X86_64_IRELATIVE },
	[MODE_X86_32] = { &x86_isa,
			  { "i386", 8, 4 },
			  EM_386,
			  .irelative = R_386_IRELATIVE,
			  .plt_has_base = true,
			  .segments = SEGMENTS_AFTER_FAR_BRANCH },
	[MODE_X86_16] = { &x86_isa, { "i8086", 8, 4 }, .segments = SEGMENTS_ALWAYS },
	[MODE_RV64] = { &riscv_isa,
			{ "riscv:rv64", 32, 2 },
			EM_RISCV,
			.irelative = R_RISCV_IRELATIVE },
	[MODE_RV64_ZCM] = { &riscv_isa, { "riscv:rv64", 32, 2 }, .elf_machine = EM_NONE },
	[MODE_RV32] = { &riscv_isa,
			{ "riscv:rv32", 32, 2 },
			EM_RISCV,
			.irelative = R_RISCV_IRELATIVE },
	[MODE_RV32_ZCM] = { &riscv_isa, { "riscv:rv32", 32, 2 }, .elf_machine = EM_NONE },
	[MODE_A64] = { &a64_isa,
		       { "aarch64", 32, 31 },
		       EM_AARCH64,
		       .irelative = R_AARCH64_IRELATIVE },
	[MODE_A64_WFX] = { &a64_isa, { "aarch64", 32, 31 }, .elf_machine = EM_NONE },
};

/* The class only chooses among several modes, since x32 has 64-bit code in a 32-bit file. */
bool isa_mode_of_elf(unsigned int machine, bool is_64_bit_class, enum code_mode *mode)
{
	bool found = false;

	for (enum code_mode each = 0; machine && each < NR_CODE_MODES; each++) {
		if (code_modes[each].elf_machine != machine)
			continue;
		if (!found || is_64_bit(each) == is_64_bit_class)
			*mode = each;
		found = true;
	}
	return found;
}

struct instruction isa_decode(enum code_mode mode, const u8 *bytes, size_t size, size_t behind)
{
	return code_modes[mode].isa->decode(mode, bytes, size, behind);
}

void isa_disassemble(enum code_mode mode, const u8 *bytes, size_t size, u64 address, char *text,
		     size_t text_size)
{
	code_modes[mode].isa->disassemble(mode, bytes, size, address, text, text_size);
}

const char *isa_mode_name(enum code_mode mode)
{
	return mode == MODE_X86_16 ? "16-bit" : is_64_bit(mode) ? "64-bit" : "32-bit";
}

const char *isa_far_branch_name(enum code_mode mode, const u8 *bytes, size_t size)
{
	const struct isa *isa = code_modes[mode].isa;

	return isa->far_branch_name ? isa->far_branch_name(mode, bytes, size) : NULL;
}

size_t isa_plt_slot(enum code_mode mode, const u8 *bytes, size_t size, u64 address, u64 *slot)
{
	return code_modes[mode].isa->plt_slot(mode, bytes, size, address, slot);
}

bool isa_halts(enum code_mode mode, const u8 *bytes, size_t size)
{
	return size <= sizeof(u32) && code_modes[mode].isa->halts(get_le(bytes, size));
}

enum stack_effect isa_stack_effect(enum code_mode mode, const u8 *bytes, size_t size)
{
	return code_modes[mode].isa->stack_effect(mode, bytes, size);
}

enum stack_effect isa_thunk_effect(enum code_mode mode, const u8 *bytes, size_t size)
{
	const struct isa *isa = code_modes[mode].isa;

	return isa->thunk_effect ? isa->thunk_effect(mode, bytes, size) : STACK_KEPT;
}

bool isa_saves_caller(enum code_mode mode, const u8 *bytes, size_t size, size_t entry)
{
	return code_modes[mode].isa->saves_caller(mode, bytes, size, entry);
}

size_t isa_try_size(enum code_mode mode, const u8 *bytes, size_t handler)
{
	const struct isa *isa = code_modes[mode].isa;

	return isa->try_size ? isa->try_size(mode, bytes, handler) : 0;
}

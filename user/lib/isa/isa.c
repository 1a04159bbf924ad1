// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Hands each question to the instruction set of its mode. */
#include "lib/base/unaligned.h"
#include "lib/isa/riscv/riscv.h"
#include "lib/isa/x86/x86.h"

#define X86_HLT	  0xf4
#define X86_MWAIT 0xc9010f
#define RISCV_WFI 0x10500073

struct instruction isa_decode(enum code_mode mode, const u8 *bytes, size_t size, size_t behind)
{
	return is_riscv(mode) ? riscv_decode(mode, bytes, size, behind) :
				x86_decode(mode, bytes, size);
}

void isa_disassemble(enum code_mode mode, const u8 *bytes, size_t size, u64 address, char *text,
		     size_t text_size)
{
	(is_riscv(mode) ? riscv_disassemble : x86_disassemble)(mode, bytes, size, address, text,
							       text_size);
}

const char *isa_mode_name(enum code_mode mode)
{
	return mode == MODE_X86_16 ? "16-bit" : is_64_bit(mode) ? "64-bit" : "32-bit";
}

size_t isa_plt_slot(enum code_mode mode, const u8 *bytes, size_t size, u64 address, u64 *slot)
{
	return (is_riscv(mode) ? riscv_plt_slot : x86_plt_slot)(mode, bytes, size, address, slot);
}

bool isa_halts(enum code_mode mode, const u8 *bytes, size_t size)
{
	u64 code = size <= sizeof(u32) ? get_le(bytes, size) : 0;

	return is_riscv(mode) ? code == RISCV_WFI : code == X86_HLT || code == X86_MWAIT;
}

enum stack_effect isa_stack_effect(enum code_mode mode, const u8 *bytes, size_t size)
{
	return (is_riscv(mode) ? riscv_stack_effect : x86_stack_effect)(mode, bytes, size);
}

enum stack_effect isa_thunk_effect(enum code_mode mode, const u8 *bytes, size_t size)
{
	return is_riscv(mode) ? STACK_KEPT : x86_thunk_effect(mode, bytes, size);
}

bool isa_saves_caller(enum code_mode mode, const u8 *bytes, size_t size, size_t entry)
{
	return (is_riscv(mode) ? riscv_saves_caller : x86_saves_caller)(mode, bytes, size, entry);
}

size_t isa_try_size(enum code_mode mode, const u8 *bytes, size_t handler)
{
	return mode == MODE_X86_64 ? x86_try_size(bytes, handler) : 0;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* RISC-V disassembly. */
#include <stdio.h>

#include "lib/base/unaligned.h"
#include "lib/isa/llvm.h"
#include "lib/isa/riscv/riscv.h"

#define LLVM_WITH_ZCM 17

#define FEATURES "+m,+a,+f,+zba,+zbb,+zbc,+zbs,"

static const char *features(enum code_mode mode, int version)
{
	if (!has_zcm(mode))
		return FEATURES "+c,+d,+v,+zfh";
	return version < LLVM_WITH_ZCM ? FEATURES "+c" : FEATURES "+zca,+zcb,+zcmp,+zcmt";
}

void riscv_disassemble(enum code_mode mode, const u8 *bytes, size_t size, u64 address, char *text,
		       size_t text_size)
{
	const struct llvm_target target = { "RISC-V", "RISCV",
					    is_64_bit(mode) ? "riscv64" : "riscv32", features };
	struct instruction insn = riscv_decode(mode, bytes, size, 0);
	char line[LLVM_TEXT_SIZE];

	if (!llvm_disassemble(&target, mode, bytes, size, line)) {
		snprintf(text, text_size, ".insn 0x%0*llx", 2 * insn.length,
			 get_le(bytes, insn.length));
		return;
	}
	if (is_direct_branch(insn.kind) || insn.kind == BRANCH_CONDITIONAL)
		llvm_replace_offset(line,
				    wrap_address(mode, address + insn.length + insn.displacement));
	snprintf(text, text_size, "%s", line);
}

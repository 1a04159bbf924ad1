/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Disassembles through LLVM's C interface, for instruction sets with no library of their own. */
#ifndef SPT_LIB_ISA_LLVM_H
#define SPT_LIB_ISA_LLVM_H

#include "lib/isa/isa.h"

#define LLVM_TEXT_SIZE 128

struct llvm_target {
	const char *title; /* for messages */
	const char *name;  /* as in LLVMInitializeNAMEDisassembler */
	const char *triple;
	/* The extensions to turn on. LLVM complains of any that its @version does not know. */
	const char *(*features)(enum code_mode mode, int version);
};

/* Fails if LLVM is not installed, which the user is told once, or does not know the instruction. */
bool llvm_disassemble(const struct llvm_target *target, enum code_mode mode, const u8 *bytes,
		      size_t size, char text[LLVM_TEXT_SIZE]);
/* LLVM prints an offset as the last operand. Replaces it with the @address that it leads to. */
void llvm_replace_offset(char text[LLVM_TEXT_SIZE], u64 address);

#endif

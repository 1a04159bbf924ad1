/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Instruction sets: lengths, branch kinds and disassembly. They know nothing of packets. */
#ifndef SPT_ISA_ISA_H
#define SPT_ISA_ISA_H

#include "base/util.h"

#define MAX_INSTRUCTION_SIZE 15

enum code_mode {
	MODE_X86_64,
	MODE_X86_32,
	MODE_X86_16,
	NR_CODE_MODES,
};

enum branch_kind {
	/* The code alone says where these lead. */
	BRANCH_NONE,
	BRANCH_SPACE_SWITCH, /* no branch, but the trace may speak of it: MOV CR3 */
	BRANCH_TRACE_WRITE,  /* likewise: PTWRITE */
	BRANCH_JUMP,
	BRANCH_CALL,
	/* These need the trace. */
	BRANCH_CONDITIONAL,
	BRANCH_RETURN,
	BRANCH_INDIRECT_JUMP,
	BRANCH_INDIRECT_CALL,
	BRANCH_FAR_JUMP,
	BRANCH_FAR_CALL, /* system calls and software interrupts too */
	BRANCH_FAR_RETURN,
	BRANCH_VM_ENTRY,
	/* The bytes are missing, or are no instruction. */
	BRANCH_INVALID,
};

struct instruction {
	u8 length;
	enum branch_kind kind;
	s32 displacement; /* of a direct branch, from the next instruction */
};

static inline bool needs_trace(enum branch_kind kind)
{
	return kind >= BRANCH_CONDITIONAL;
}

static inline bool is_direct_branch(enum branch_kind kind)
{
	return kind == BRANCH_JUMP || kind == BRANCH_CALL;
}

static inline u64 wrap_address(enum code_mode mode, u64 address)
{
	return mode == MODE_X86_64 ? address : (u32)address;
}

struct instruction isa_decode(enum code_mode mode, const u8 *bytes, size_t size);
void isa_disassemble(enum code_mode mode, const u8 *bytes, size_t size, u64 address, char *text,
		     size_t text_size);
const char *isa_mode_name(enum code_mode mode);

/* Finds the slot through which the PLT stub at @address jumps. */
bool isa_plt_slot(enum code_mode mode, const u8 *bytes, size_t size, u64 address, u64 *slot);

#endif

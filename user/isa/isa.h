/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Instruction sets: lengths, branch kinds and disassembly. They know nothing of packets. */
#ifndef SPT_ISA_ISA_H
#define SPT_ISA_ISA_H

#include "base/util.h"

#define MAX_INSTRUCTION_SIZE 15
/* How many instructions isa_saves_caller() reads. Of glibc's setjmp() it needs 20. */
#define MAX_SETJMP_LENGTH 32

/* The 64-bit ones come first. ZCM is with Zcmp and Zcmt, which take the encodings of C.FSDSP. */
enum code_mode {
	MODE_X86_64,
	MODE_RV64,
	MODE_RV64_ZCM,
	MODE_X86_32,
	MODE_X86_16,
	MODE_RV32,
	MODE_RV32_ZCM,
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

/* What else there is to know of a branch. The first four let a trace leave out its target. */
enum branch_trait {
	TRAIT_POPS = BIT(0),	 /* a return, or a call that is one too */
	TRAIT_RELATIVE = BIT(1), /* indirect, but the instruction before gives its displacement */
	TRAIT_ABSOLUTE = BIT(2), /* likewise, and the displacement is the target itself */
	TRAIT_TABLE = BIT(3),	 /* the displacement indexes the jump table */
	TRAIT_CUSTOM = BIT(4),	 /* only its maker knows whether it branches */
};

#define TRAITS_SEQUENTIAL (TRAIT_RELATIVE | TRAIT_ABSOLUTE)

struct instruction {
	u8 length;
	u8 traits;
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

static inline bool is_riscv(enum code_mode mode)
{
	return mode != MODE_X86_64 && mode != MODE_X86_32 && mode != MODE_X86_16;
}

static inline bool is_64_bit(enum code_mode mode)
{
	return mode <= MODE_RV64_ZCM;
}

static inline u64 wrap_address(enum code_mode mode, u64 address)
{
	return is_64_bit(mode) ? address : (u32)address;
}

/* The @behind bytes before @bytes are the instruction that ran last, if that is known. */
struct instruction isa_decode(enum code_mode mode, const u8 *bytes, size_t size, size_t behind);
/* For one thread only. */
void isa_disassemble(enum code_mode mode, const u8 *bytes, size_t size, u64 address, char *text,
		     size_t text_size);
const char *isa_mode_name(enum code_mode mode);

/*
 * Finds the slot through which the PLT stub at @address jumps. On i386, *@slot comes in as the
 * value of %ebx. Returns the stub's length up to its use of the slot, or 0 if this is no stub.
 */
size_t isa_plt_slot(enum code_mode mode, const u8 *bytes, size_t size, u64 address, u64 *slot);

/* Whether this instruction, of exactly @size bytes, waits for an interrupt. */
bool isa_halts(enum code_mode mode, const u8 *bytes, size_t size);
/* Whether these instructions take the stack pointer from elsewhere. For x86-64 only. */
bool isa_replaces_stack(enum code_mode mode, const u8 *bytes, size_t size);
/* Whether the function at @entry in @bytes begins as setjmp() does. Not for 32-bit x86. */
bool isa_saves_caller(enum code_mode mode, const u8 *bytes, size_t size, size_t entry);

#endif

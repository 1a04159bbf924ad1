/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* What the translator must know of an x86-64 instruction. */
#ifndef SPT_RECORD_SOFTWARE_INSTRUCTION_H
#define SPT_RECORD_SOFTWARE_INSTRUCTION_H

#include "lib/base/util.h"

#define MAX_INSN_SIZE 15

#define REX   0x40
#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1

enum insn_kind {
	INSN_PLAIN,
	INSN_POPF,
	INSN_CONDITIONAL,
	INSN_LOOP, /* or jrcxz */
	INSN_JUMP,
	INSN_CALL,
	INSN_INDIRECT_JUMP,
	INSN_INDIRECT_CALL,
	INSN_RETURN,
	INSN_SYSCALL,
	/* These two are not translated. */
	INSN_TRAPS, /* or is cut short, or is not known to be an instruction */
	INSN_UNFIT,
};

struct insn {
	const u8 *bytes;
	u8 length;
	u8 kind;
	u8 map; /* of opcodes: 0, or 1 after 0f; higher for all others */
	u8 opcode;
	u8 modrm_at; /* 0 without one */
	u8 rex;	     /* its four bits, also where VEX or EVEX holds them */
	u8 rex_at;   /* the byte with the B bit */
	u8 b_mask;
	u8 vvvv;
	bool has_fs;
	bool short_operand; /* a 66 prefix that REX.W does not override */
	bool short_address;
	bool is_rip_relative;
	bool may_use_r11;
	s32 distance;	    /* of a relative branch or operand; or what a return pops */
	const char *misfit; /* of INSN_UNFIT: what the program does */
};

/* Twice MAX_INSN_SIZE bytes must be readable, of which @size belong to the program. */
void insn_decode(struct insn *insn, const u8 *bytes, size_t size);
/* Whether it may write to code outside the stack, or must see what other threads have written. */
bool insn_may_change_code(const struct insn *insn);

static inline u8 insn_modrm(const struct insn *insn)
{
	return insn->bytes[insn->modrm_at];
}

/* The register or the opcode extension in the ModRM byte, without REX.R. */
static inline u8 insn_reg(const struct insn *insn)
{
	return insn_modrm(insn) >> 3 & 7;
}

static inline bool insn_has_memory_operand(const struct insn *insn)
{
	return insn->modrm_at && insn_modrm(insn) < 0xc0;
}

#endif

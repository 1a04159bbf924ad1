/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* x86 instructions that are newer than Zydis 4.0. Decoding needs only their length and kind. */
#ifndef SPT_LIB_ISA_X86_RECENT_H
#define SPT_LIB_ISA_X86_RECENT_H

#include "lib/isa/isa.h"

struct recent_instruction {
	u8 length; /* 0 if the bytes are none of these */
	enum branch_kind kind;
	const char *name; /* of the instruction, or else of its encoding */
};

/* Decodes the new branches that Zydis would mistake for other instructions. */
struct recent_instruction x86_recent_branch(const u8 *bytes, size_t size);
/* For bytes that Zydis has refused. None is a branch. */
struct recent_instruction x86_recent_other(bool long_mode, const u8 *bytes, size_t size);

#define X86_REWRITE_SIZE (MAX_INSTRUCTION_SIZE + 1)

/*
 * APX's REX2 prefix only gives more registers to old instructions. This writes such an instruction
 * with a plain REX, and returns the number of bytes in @plain, or 0 if it is none. The original is
 * @extra bytes longer.
 */
size_t x86_without_rex2(const u8 *bytes, size_t size, u8 plain[X86_REWRITE_SIZE], u8 *extra);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_ISA_X86_X86_H
#define SPT_LIB_ISA_X86_X86_H

#include "lib/isa/isa.h"

/* In stack.c. */
enum stack_effect x86_stack_effect(enum code_mode mode, const u8 *bytes, size_t size);
enum stack_effect x86_thunk_effect(enum code_mode mode, const u8 *bytes, size_t size);
bool x86_saves_caller(enum code_mode mode, const u8 *bytes, size_t size, size_t entry);
size_t x86_try_size(enum code_mode mode, const u8 *bytes, size_t handler);

/*
 * In common.c. Decodes the most common 64-bit integer instructions from a table, which is faster
 * than Zydis. The length is 0 for any other instruction, and near the end of @bytes.
 */
struct instruction x86_decode_common(const u8 *bytes, size_t size);

/* x86 instructions that are newer than Zydis 4.0. Decoding needs only their length and kind. */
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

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

#endif

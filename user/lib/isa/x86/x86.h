/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_ISA_X86_X86_H
#define SPT_LIB_ISA_X86_X86_H

#include "lib/isa/isa.h"

struct instruction x86_decode(enum code_mode mode, const u8 *bytes, size_t size);
void x86_disassemble(enum code_mode mode, const u8 *bytes, size_t size, u64 address, char *text,
		     size_t text_size);
size_t x86_plt_slot(enum code_mode mode, const u8 *bytes, size_t size, u64 address, u64 *slot);

/* In x86-stack.c. */
enum stack_effect x86_stack_effect(enum code_mode mode, const u8 *bytes, size_t size);
enum stack_effect x86_thunk_effect(enum code_mode mode, const u8 *bytes, size_t size);
bool x86_saves_caller(enum code_mode mode, const u8 *bytes, size_t size, size_t entry);
size_t x86_try_size(const u8 *bytes, size_t handler);

#endif

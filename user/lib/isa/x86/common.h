/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Decodes the most common 64-bit integer instructions from a table, which is faster than Zydis. */
#ifndef SPT_LIB_ISA_X86_COMMON_H
#define SPT_LIB_ISA_X86_COMMON_H

#include "lib/isa/isa.h"

/* The length is 0 for any other instruction, and near the end of @bytes. */
struct instruction x86_decode_common(const u8 *bytes, size_t size);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_ISA_RISCV_RISCV_H
#define SPT_LIB_ISA_RISCV_RISCV_H

#include "lib/isa/isa.h"

/* Reads a name such as "rv32imac_zcmp", as -march and an ELF file's attributes give it. */
bool riscv_parse_isa(const char *name, u64 *xlen, bool *zcm);

static inline enum code_mode riscv_mode(u64 xlen, bool zcm)
{
	if (xlen == 32)
		return zcm ? MODE_RV32_ZCM : MODE_RV32;
	return zcm ? MODE_RV64_ZCM : MODE_RV64;
}

static inline bool has_zcm(enum code_mode mode)
{
	return mode == MODE_RV64_ZCM || mode == MODE_RV32_ZCM;
}

#endif

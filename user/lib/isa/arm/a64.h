/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A64, the instruction set of AArch64. */
#ifndef SPT_LIB_ISA_ARM_A64_H
#define SPT_LIB_ISA_ARM_A64_H

#include "lib/isa/isa.h"

extern const struct isa a64_isa;

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * What a RISC-V instruction means to a trace encoder. The decoder has its own tables in isa/, so
 * that a mistake here cannot cancel out.
 */
#ifndef SPT_RECORD_EMULATOR_RISCV_BRANCH_H
#define SPT_RECORD_EMULATOR_RISCV_BRANCH_H

#include "lib/base/util.h"

/* The instruction types of the trace ingress port. x1 and x5 are the link registers. */
enum riscv_branch_kind {
	RISCV_NOT_BRANCH,
	RISCV_CONDITIONAL,
	RISCV_JUMP,
	RISCV_CALL,
	RISCV_INDIRECT_JUMP,
	RISCV_INDIRECT_CALL,
	RISCV_RETURN,
	RISCV_SWAP, /* of co-routines: a return and a call in one */
	RISCV_TRAP_RETURN,
	/* These two trap, and never retire. */
	RISCV_ECALL,
	RISCV_EBREAK,
};

/* What the decoding depends on besides the instruction's bits. */
enum riscv_variant {
	RISCV_RV64 = 0,
	RISCV_RV32 = BIT(0),
	RISCV_ZCMP_ZCMT = BIT(1), /* in the place of C.FSDSP */
};

struct riscv_branch {
	enum riscv_branch_kind kind;
	u8 length;
	u8 constant_register; /* that AUIPC, LUI or C.LUI loads; else 0 */
	u8 target_register;   /* of an indirect jump; else 0 */
	s32 displacement;     /* of a conditional, jump or call, from the instruction itself */
};

/* @bytes holds a whole instruction, of 2 or 4 bytes. */
struct riscv_branch riscv_classify(const u8 *bytes, unsigned int variant);

#endif

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "record/emulator/riscv-branch.h"

#define OPCODE_AUIPC  0x17
#define OPCODE_LUI    0x37
#define OPCODE_BRANCH 0x63
#define OPCODE_JALR   0x67
#define OPCODE_JAL    0x6f

#define ECALL  0x00000073
#define EBREAK 0x00100073
#define SRET   0x10200073
#define MRET   0x30200073
#define MNRET  0x70200073

#define RA 1
#define SP 2
#define T0 5

/* A compressed instruction's quadrant and funct3. */
#define COMPRESSED(quadrant, funct3) ((funct3) << 13 | (quadrant))
#define FIRST_TABLE_CALL	     32

/* For each bit of an instruction from the top down, the bit of the offset that it holds, or 0. */
static const u8 b_offset[32] = { 12, 10, 9, 8, 7, 6, 5, [20] = 4, 3, 2, 1, 11 };
static const u8 j_offset[32] = { 20, 10, 9,  8,	 7,  6,	 5,  4,	 3,  2,
				 1,  11, 19, 18, 17, 16, 15, 14, 13, 12 };
static const u8 cb_offset[32] = { [19] = 8, 4, 3, [25] = 7, 6, 2, 1, 5 };
static const u8 cj_offset[32] = { [19] = 11, 4, 9, 8, 10, 6, 7, 3, 2, 1, 5 };

/* In every format, the highest of those bits is the sign. */
static struct riscv_branch direct(enum riscv_branch_kind kind, u32 word, const u8 *layout)
{
	struct riscv_branch branch = { .kind = kind };
	s32 weight = -1;

	for (int i = 0; i < 32; i++) {
		if (!layout[i])
			continue;
		if (word >> (31 - i) & 1)
			branch.displacement += weight * (1 << layout[i]);
		weight = 1;
	}
	return branch;
}

static bool is_link(u8 reg)
{
	return reg == RA || reg == T0;
}

static struct riscv_branch indirect(u8 rd, u8 rs)
{
	struct riscv_branch branch = { .target_register = rs };

	if (is_link(rd))
		branch.kind = is_link(rs) && rs != rd ? RISCV_SWAP : RISCV_INDIRECT_CALL;
	else
		branch.kind = is_link(rs) ? RISCV_RETURN : RISCV_INDIRECT_JUMP;
	return branch;
}

static struct riscv_branch classify_full(u32 word)
{
	u8 rd = word >> 7 & 31;

	switch (word & 0x7f) {
	case OPCODE_AUIPC:
	case OPCODE_LUI:
		return (struct riscv_branch){ .constant_register = rd };
	case OPCODE_BRANCH:
		return direct(RISCV_CONDITIONAL, word, b_offset);
	case OPCODE_JAL:
		return direct(is_link(rd) ? RISCV_CALL : RISCV_JUMP, word, j_offset);
	case OPCODE_JALR:
		return indirect(rd, word >> 15 & 31);
	}
	switch (word) {
	case ECALL:
		return (struct riscv_branch){ .kind = RISCV_ECALL };
	case EBREAK:
		return (struct riscv_branch){ .kind = RISCV_EBREAK };
	case SRET:
	case MRET:
	case MNRET:
		return (struct riscv_branch){ .kind = RISCV_TRAP_RETURN };
	}
	return (struct riscv_branch){};
}

/* A jump through the table has no displacement here. An encoder needs none. */
static enum riscv_branch_kind classify_zc(u16 word)
{
	if (!(word >> 10 & 7))
		return (word >> 2 & 0xff) < FIRST_TABLE_CALL ? RISCV_JUMP : RISCV_CALL;
	/* CM.POPRETZ and CM.POPRET */
	return (word >> 8 & 0x1d) == 0x1c ? RISCV_RETURN : RISCV_NOT_BRANCH;
}

static struct riscv_branch classify_compressed(u16 word, unsigned int variant)
{
	u8 first = word >> 7 & 31, second = word >> 2 & 31;
	bool links = word & BIT(12);

	switch (word & COMPRESSED(3, 7)) {
	case COMPRESSED(1, 1):
		if (variant & RISCV_RV32)
			return direct(RISCV_CALL, word, cj_offset);
		break;
	case COMPRESSED(1, 3):
		if (first != SP && (second || word & BIT(12)))
			return (struct riscv_branch){ .constant_register = first };
		break;
	case COMPRESSED(1, 5):
		return direct(RISCV_JUMP, word, cj_offset);
	case COMPRESSED(1, 6):
	case COMPRESSED(1, 7):
		return direct(RISCV_CONDITIONAL, word, cb_offset);
	case COMPRESSED(2, 4):
		if (first && !second)
			return indirect(links ? RA : 0, first);
		if (links && !second)
			return (struct riscv_branch){ .kind = RISCV_EBREAK };
		break;
	case COMPRESSED(2, 5):
		if (variant & RISCV_ZCMP_ZCMT)
			return (struct riscv_branch){ .kind = classify_zc(word) };
		break;
	}
	return (struct riscv_branch){};
}

struct riscv_branch riscv_classify(const u8 *bytes, unsigned int variant)
{
	u16 low = bytes[0] | bytes[1] << 8;
	struct riscv_branch branch;

	if ((low & 3) != 3) {
		branch = classify_compressed(low, variant);
		branch.length = 2;
	} else {
		branch = classify_full(low | bytes[2] << 16 | (u32)bytes[3] << 24);
		branch.length = 4;
	}
	return branch;
}

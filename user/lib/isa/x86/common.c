// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/base/unaligned.h"
#include "lib/isa/x86/x86.h"

#define ESCAPE	 0x0f
#define REX	 0x40
#define REX_MASK 0xf0
#define REX_W	 0x08
#define MOV_IMM	 0xb8

/* For opcodes with a ModRM byte: a mask of the values of its reg field that are handled here. */
#define ANY_REG 0xff

struct opcode {
	bool is_known;
	u8 regs; /* 0 without a ModRM byte */
	u8 immediate_size;
	u8 kind;
};

/* clang-format off */
#define PLAIN(size, kind) { true, 0, size, kind }
#define MODRM(regs, size) { true, regs, size, BRANCH_NONE }
/* ADD, OR, ADC, SBB, AND, SUB, XOR and CMP each have these six forms. */
#define ARITHMETIC(first) \
	[first ... first + 3] = MODRM(ANY_REG, 0), \
	[first + 4] = PLAIN(1, BRANCH_NONE), [first + 5] = PLAIN(4, BRANCH_NONE)

static const struct opcode one_byte_opcodes[256] = {
	ARITHMETIC(0x00), ARITHMETIC(0x08), ARITHMETIC(0x10), ARITHMETIC(0x18),
	ARITHMETIC(0x20), ARITHMETIC(0x28), ARITHMETIC(0x30), ARITHMETIC(0x38),
	[0x50 ... 0x5f] = PLAIN(0, BRANCH_NONE),	/* PUSH, POP */
	[0x63]		= MODRM(ANY_REG, 0),		/* MOVSXD */
	[0x69]		= MODRM(ANY_REG, 4),		/* IMUL */
	[0x6b]		= MODRM(ANY_REG, 1),
	[0x70 ... 0x7f] = PLAIN(1, BRANCH_CONDITIONAL),
	[0x80]		= MODRM(ANY_REG, 1),		/* arithmetic with a constant */
	[0x81]		= MODRM(ANY_REG, 4),
	[0x83]		= MODRM(ANY_REG, 1),
	[0x84 ... 0x8b] = MODRM(ANY_REG, 0),		/* TEST, XCHG, MOV */
	[0x8d]		= MODRM(ANY_REG, 0),		/* LEA */
	[0x90 ... 0x99] = PLAIN(0, BRANCH_NONE),	/* NOP, XCHG, sign extensions */
	[0xa8]		= PLAIN(1, BRANCH_NONE),	/* TEST */
	[0xb8 ... 0xbf] = PLAIN(4, BRANCH_NONE),	/* MOV */
	[0xc0 ... 0xc1] = MODRM(ANY_REG, 1),		/* shifts */
	[0xc3]		= PLAIN(0, BRANCH_RETURN),
	[0xc6]		= MODRM(BIT(0), 1),		/* MOV */
	[0xc7]		= MODRM(BIT(0), 4),
	[0xd0 ... 0xd3] = MODRM(ANY_REG, 0),		/* shifts */
	[0xe8]		= PLAIN(4, BRANCH_CALL),
	[0xe9]		= PLAIN(4, BRANCH_JUMP),
	[0xeb]		= PLAIN(1, BRANCH_JUMP),
	[0xf6]		= MODRM(BIT(0), 1),		/* TEST */
	[0xf7]		= MODRM(0xfc, 0),		/* NOT, NEG, MUL, DIV */
};

static const struct opcode escaped_opcodes[256] = {
	[0x10 ... 0x11] = MODRM(ANY_REG, 0),		/* MOVUPS */
	[0x1f]		= MODRM(ANY_REG, 0),		/* NOP */
	[0x28 ... 0x29] = MODRM(ANY_REG, 0),		/* MOVAPS */
	[0x40 ... 0x4f] = MODRM(ANY_REG, 0),		/* CMOVcc */
	[0x80 ... 0x8f] = PLAIN(4, BRANCH_CONDITIONAL),
	[0x90 ... 0x9f] = MODRM(ANY_REG, 0),		/* SETcc */
	[0xaf]		= MODRM(ANY_REG, 0),		/* IMUL */
	[0xb6 ... 0xb7] = MODRM(ANY_REG, 0),		/* MOVZX */
	[0xbe ... 0xbf] = MODRM(ANY_REG, 0),		/* MOVSX */
};
/* clang-format on */

/* The length of the ModRM byte at @bytes, plus the SIB byte and displacement that it calls for. */
static unsigned int operand_length(const u8 *bytes)
{
	unsigned int mod = bytes[0] >> 6, base = bytes[0] & 7;
	bool has_sib = mod != 3 && base == 4;

	if (has_sib)
		base = bytes[1] & 7;
	if (mod == 2 || (mod == 0 && base == 5))
		return 1 + has_sib + 4;
	return 1 + has_sib + (mod == 1);
}

struct instruction x86_decode_common(const u8 *bytes, size_t size)
{
	struct instruction insn = {};
	const u8 *at = bytes;
	struct opcode opcode;
	u8 rex = 0;

	if (size < MAX_INSTRUCTION_SIZE)
		return insn;
	if ((*at & REX_MASK) == REX)
		rex = *at++;
	/* LEA takes no register as its source. */
	if (at[0] == 0x8d && at[1] >> 6 == 3)
		return insn;
	opcode = *at == ESCAPE ? escaped_opcodes[at[1]] : one_byte_opcodes[*at];
	if (rex & REX_W && (*at & ~7) == MOV_IMM)
		opcode.immediate_size = 8;
	at += 1 + (*at == ESCAPE);
	if (!opcode.is_known || (opcode.regs && !(opcode.regs & BIT(*at >> 3 & 7))))
		return insn;
	at += opcode.regs ? operand_length(at) : 0;
	insn.length = at + opcode.immediate_size - bytes;
	insn.kind = opcode.kind;
	if (insn.kind != BRANCH_NONE && opcode.immediate_size)
		insn.displacement =
			opcode.immediate_size == 1 ? (s8)*at : (s32)get_unaligned_le64(at);
	/* A call of the next instruction only reads the IP, and will not return. */
	if (insn.kind == BRANCH_CALL && !insn.displacement)
		insn.kind = BRANCH_JUMP;
	return insn;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "record/emulator/x86-branch.h"

#define REPNE 0xf2
#define REP   0xf3

/* Outside 64-bit mode 40 to 4f are whole instructions, and so never come before an opcode. */
static bool is_prefix(u8 byte)
{
	static const u8 legacy[] = { 0x26, 0x2e, 0x36, 0x3e,  0x64, 0x65,
				     0x66, 0x67, 0xf0, REPNE, REP };

	return (byte & 0xf0) == 0x40 || memchr(legacy, byte, sizeof(legacy));
}

/* The displacement is all that follows the opcode. */
static struct x86_branch relative(enum x86_branch_kind kind, const u8 *operand, const u8 *end)
{
	u32 value = end[-1] & 0x80 ? U32_MAX : 0;

	while (end > operand)
		value = value << 8 | *--end;
	return (struct x86_branch){ .kind = kind, .displacement = (s32)value };
}

static enum x86_branch_kind group5_kind(u8 modrm)
{
	static const enum x86_branch_kind kinds[8] = {
		[2] = X86_INDIRECT_CALL,
		[3] = X86_FAR,
		[4] = X86_INDIRECT_JUMP,
		[5] = X86_FAR,
	};

	return kinds[modrm >> 3 & 7];
}

static struct x86_branch classify_two_byte(const u8 *opcode, const u8 *end)
{
	u8 modrm = opcode + 1 < end ? opcode[1] : 0;

	switch (*opcode) {
	case 0x80 ... 0x8f:
		return relative(X86_CONDITIONAL, opcode + 1, end);
	case 0x05:
	case 0x34:
		return (struct x86_branch){ .kind = X86_SYSCALL };
	case 0x07: /* SYSRET */
	case 0x35: /* SYSEXIT */
		return (struct x86_branch){ .kind = X86_FAR };
	case 0x22:
		return (struct x86_branch){ .effect = (modrm >> 3 & 7) == 3 ? X86_WRITES_CR3 : 0 };
	case 0xae:
		return (struct x86_branch){ .effect = modrm >= 0xf0 ? X86_FENCES : 0 };
	default:
		return (struct x86_branch){};
	}
}

struct x86_branch x86_classify(const u8 *bytes, size_t length)
{
	const u8 *opcode = bytes, *end = bytes + length;
	struct x86_branch branch = {};
	bool repeated = false;

	for (; opcode + 1 < end && is_prefix(*opcode); opcode++)
		repeated |= *opcode == REP || *opcode == REPNE;

	switch (*opcode) {
	case 0x0f:
		return opcode + 1 < end ? classify_two_byte(opcode + 1, end) : branch;
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3: /* LOOP and JrCXZ */
		return relative(X86_CONDITIONAL, opcode + 1, end);
	case 0xe8:
		return relative(X86_CALL, opcode + 1, end);
	case 0xe9:
	case 0xeb:
		return relative(X86_JUMP, opcode + 1, end);
	case 0xc2:
	case 0xc3:
		branch.kind = X86_RETURN;
		break;
	case 0x9a:
	case 0xca:
	case 0xcb:
	case 0xcf:
	case 0xea:
		branch.kind = X86_FAR;
		break;
	case 0xcc:
	case 0xcd:
	case 0xf1:
		branch.kind = X86_SOFTWARE_INTERRUPT;
		break;
	case 0x6c ... 0x6f:
	case 0xa4 ... 0xa7:
	case 0xaa ... 0xaf:
		branch.kind = repeated ? X86_REPEATED_STRING : X86_NOT_BRANCH;
		break;
	case 0xf4:
		branch.effect = X86_HALTS;
		break;
	case 0xff:
		branch.kind = opcode + 1 < end ? group5_kind(opcode[1]) : X86_NOT_BRANCH;
		break;
	}
	return branch;
}

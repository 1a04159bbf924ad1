// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Two tables give the length of nearly all instructions, three times as quickly as Zydis. */
#include <Zydis/Zydis.h>
#include <string.h>

#include "lib/base/unaligned.h"
#include "record/software/instruction.h"

#define ESCAPE	  0x0f
#define VEX3	  0xc4
#define VEX2	  0xc5
#define EVEX	  0x62
#define XOP	  0x8f
#define OTHER_MAP 2
#define R11_LOW	  3
#define HAS_SIB	  4
#define NO_BASE	  5
#define GS_NUMBER 5

#define USES_GS	   "uses the GS segment"
#define FAR_BRANCH "takes a far branch"

/*
 * What follows each opcode:
 *	.  nothing			r  nothing, but it names a register
 *	b  a byte			q  a byte, and it names a register
 *	w  two bytes			v  a whole operand, and it names a register
 *	z  two or four bytes		m  ModRM
 *	B  ModRM and a byte		Z  ModRM, and two or four bytes
 *	g  ModRM, and for TEST more	?  ask Zydis
 */
static const char operands[OTHER_MAP][256 + 1] = {
	"mmmmbz??mmmmbz??"
	"mmmmbz??mmmmbz??"
	"mmmmbz??mmmmbz??"
	"mmmmbz??mmmmbz??"
	"????????????????"
	"rrrrrrrrrrrrrrrr"
	"???m????zZbB...."
	"bbbbbbbbbbbbbbbb"
	"BZ?Bmmmmmmmmmmm?"
	"rrrrrrrr..?....."
	"????....bz......"
	"qqqqqqqqvvvvvvvv"
	"BBw.??BZ?.w..b?."
	"mmmm???.mmmmmmmm"
	"bbbbbbbbzz?b...."
	"?.??..gg......mm",

	"?????.?????.?m??"
	"mmmmmmmmmmmmmmmm"
	"????????mmmmmmmm"
	"?.??.???????????"
	"mmmmmmmmmmmmmmmm"
	"mmmmmmmmmmmmmmmm"
	"mmmmmmmmmmmmmmmm"
	"BBBBmmm.????mmmm"
	"zzzzzzzzzzzzzzzz"
	"mmmmmmmmmmmmmmmm"
	"...mBm??..?mBmmm"
	"mmmmmmmmm?Bmmmmm"
	"mmBmBBBmrrrrrrrr"
	"mmmmmmmmmmmmmmmm"
	"mmmmmmmmmmmmmmmm"
	"mmmmmmmmmmmmmmm?",
};

static bool is_one_of(u8 byte, const char *bytes)
{
	return byte && strchr(bytes, byte);
}

/* Returns where the opcode begins. */
static size_t read_prefixes(struct insn *insn, bool *has_gs)
{
	size_t at;

	for (at = 0; at < MAX_INSN_SIZE - 1; at++) {
		u8 byte = insn->bytes[at];

		switch (byte) {
		case REX ... REX + 0xf:
			insn->rex = byte & 0xf;
			insn->rex_at = at;
			insn->b_mask = REX_B;
			continue;
		case 0x64:
			insn->has_fs = true;
			break;
		case 0x65:
			*has_gs = true;
			break;
		case 0x66:
			insn->short_operand = true;
			break;
		case 0x67:
			insn->short_address = true;
			break;
		case 0x26:
		case 0x2e:
		case 0x36:
		case 0x3e:
		case 0xf0:
		case 0xf2:
		case 0xf3:
			break;
		default:
			return at;
		}
		/* REX counts only right before the opcode. */
		insn->rex = 0;
	}
	return at;
}

/* From ModRM to the end of the displacement. */
static size_t address_length(const u8 *modrm)
{
	u8 mod = *modrm >> 6, base = *modrm & 7;
	bool has_sib = base == HAS_SIB;

	if (mod == 3)
		return 1;
	if (has_sib)
		base = modrm[1] & 7;
	return 1 + has_sib + (mod == 1 ? 1 : mod == 2 || base == NO_BASE ? 4 : 0);
}

/* @at follows the opcode. */
static size_t measure(struct insn *insn, char form, size_t at)
{
	size_t word = insn->short_operand ? 2 : 4;

	if (form == 'm' || form == 'B' || form == 'Z' || form == 'g') {
		insn->modrm_at = at;
		at += address_length(insn->bytes + at);
	}
	if (form == 'r' || form == 'q' || form == 'v')
		insn->may_use_r11 = insn->rex & REX_B && (insn->opcode & 7) == R11_LOW;
	switch (form) {
	case 'b':
	case 'B':
	case 'q':
		return at + 1;
	case 'w':
		return at + 2;
	case 'z':
	case 'Z':
		return at + word;
	case 'v':
		return at + (insn->rex & REX_W ? 8 : word);
	case 'g':
		return at + (insn_reg(insn) > 1 ? 0 : insn->opcode & 1 ? word : 1);
	default:
		return at;
	}
}

/* These prefixes hold REX's bits and a further register, all inverted. */
static void read_vector_prefix(struct insn *insn, size_t at)
{
	u8 first = ~insn->bytes[at + 1], second = ~insn->bytes[at + 2];
	bool is_short = insn->bytes[at] == VEX2;

	insn->map = OTHER_MAP;
	insn->rex = first >> 5 & (is_short ? REX_R : REX_R | REX_X | REX_B);
	insn->rex_at = at + 1;
	insn->b_mask = BIT(5);
	insn->vvvv = (is_short ? first : second) >> 3 & 0xf;
}

/* Returns 0 if it is no instruction. @at is where its opcode begins. */
static size_t ask_zydis(struct insn *insn, size_t at, size_t size)
{
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	if (!ZYAN_SUCCESS(
		    ZydisDecoderDecodeInstruction(&decoder, NULL, insn->bytes, size, &decoded)))
		return 0;
	if (decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM)
		insn->modrm_at = decoded.raw.modrm.offset;
	if (decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_LEGACY ||
	    decoded.encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW)
		return decoded.length;
	/* A newer Zydis knows APX, whose further registers would be overlooked here. */
	if (insn->bytes[at] == EVEX ? (insn->bytes[at + 1] & 0xf) == 4 || insn->bytes[at + 1] & 8 ||
					      !(insn->bytes[at + 2] & 4) :
				      !is_one_of(insn->bytes[at], "\xc4\xc5\x8f"))
		return 0;
	read_vector_prefix(insn, at);
	return decoded.length;
}

/* Vector register 11 is mistaken for r11, which only makes the translation slower. */
static void read_operands(struct insn *insn)
{
	const u8 *modrm = insn->bytes + insn->modrm_at;
	bool has_sib = *modrm < 0xc0 && (*modrm & 7) == HAS_SIB;
	u8 base = (has_sib ? modrm[1] : *modrm) & 7;

	insn->may_use_r11 = (insn->rex & REX_R && insn_reg(insn) == R11_LOW) ||
			    (insn->rex & REX_B && base == R11_LOW) ||
			    (insn->rex & REX_X && has_sib && (modrm[1] >> 3 & 7) == R11_LOW) ||
			    insn->vvvv == 8 + R11_LOW;
	insn->is_rip_relative = (*modrm & 0xc7) == NO_BASE;
	if (insn->is_rip_relative)
		insn->distance = (s32)get_le(modrm + 1, 4);
}

static enum insn_kind unfit(struct insn *insn, const char *misfit)
{
	insn->misfit = misfit;
	return INSN_UNFIT;
}

/* The branch ends with @size bytes of distance. */
static enum insn_kind branch(struct insn *insn, enum insn_kind kind, size_t size)
{
	/* Intel's and AMD's processors disagree on what these do. */
	if (insn->short_operand)
		return unfit(insn, "takes a 16-bit branch");
	if (size)
		insn->distance =
			(s32)sign_extend(get_le(insn->bytes + insn->length - size, size), 8 * size);
	return kind;
}

static enum insn_kind classify_one_byte(struct insn *insn)
{
	switch (insn->opcode) {
	case 0x70 ... 0x7f:
		return branch(insn, INSN_CONDITIONAL, 1);
	case 0xe0 ... 0xe3:
		return branch(insn, INSN_LOOP, 1);
	case 0xe8:
		return branch(insn, INSN_CALL, 4);
	case 0xe9:
		return branch(insn, INSN_JUMP, 4);
	case 0xeb:
		return branch(insn, INSN_JUMP, 1);
	case 0xc2:
		insn->distance = (s32)get_le(insn->bytes + insn->length - 2, 2);
		return branch(insn, INSN_RETURN, 0);
	case 0xc3:
		return branch(insn, INSN_RETURN, 0);
	case 0xff:
		if (insn_reg(insn) == 2 || insn_reg(insn) == 4)
			return branch(insn,
				      insn_reg(insn) == 2 ? INSN_INDIRECT_CALL : INSN_INDIRECT_JUMP,
				      0);
		return insn_reg(insn) == 3 || insn_reg(insn) == 5 ? unfit(insn, FAR_BRANCH) :
								    INSN_PLAIN;
	case 0xca:
	case 0xcb:
	case 0xcf:
		return unfit(insn, FAR_BRANCH);
	case 0xcd:
		return insn->bytes[insn->length - 1] == 0x80 ?
			       unfit(insn, "makes a 32-bit system call") :
			       INSN_TRAPS;
	case 0xcc:
	case 0xf1:
	case 0xf4:
		return INSN_TRAPS;
	case 0x9d:
		return INSN_POPF;
	case 0x8e:
		return insn_reg(insn) == GS_NUMBER ? unfit(insn, USES_GS) : INSN_PLAIN;
	case 0xc7:
		return insn_modrm(insn) == 0xf8 ? unfit(insn, "begins a hardware transaction") :
						  INSN_PLAIN;
	default:
		return INSN_PLAIN;
	}
}

static enum insn_kind classify_two_bytes(struct insn *insn)
{
	switch (insn->opcode) {
	case 0x80 ... 0x8f:
		return branch(insn, INSN_CONDITIONAL, 4);
	case 0x05:
		return insn->length == 2 ? INSN_SYSCALL :
					   unfit(insn, "makes a system call with a prefix");
	case 0x34:
		return unfit(insn, "makes a 32-bit system call");
	case 0x0b:
		return INSN_TRAPS;
	case 0xa9:
	case 0xb5:
		return unfit(insn, USES_GS);
	case 0xae:
		/* RDGSBASE and WRGSBASE */
		return (insn_modrm(insn) & 0xe8) == 0xc8 ? unfit(insn, USES_GS) : INSN_PLAIN;
	case 0x01:
		/* VMCALL, ENCLU and UIRET */
		return is_one_of(insn_modrm(insn), "\xc1\xd7\xec") ? unfit(insn, FAR_BRANCH) :
								     INSN_PLAIN;
	default:
		return INSN_PLAIN;
	}
}

void insn_decode(struct insn *insn, const u8 *bytes, size_t size)
{
	bool has_gs = false;
	size_t at, length;
	char form;

	*insn = (struct insn){ .bytes = bytes, .kind = INSN_TRAPS };
	at = read_prefixes(insn, &has_gs);
	insn->short_operand &= !(insn->rex & REX_W);
	insn->map = bytes[at] == ESCAPE;
	insn->opcode = bytes[at + insn->map];
	form = operands[insn->map][insn->opcode];
	size = min(size, (size_t)MAX_INSN_SIZE);
	length = form == '?' ? ask_zydis(insn, at, size) : measure(insn, form, at + insn->map + 1);
	if (!length || length > size)
		return;
	insn->length = length;
	if (insn->modrm_at)
		read_operands(insn);
	if (has_gs)
		insn->kind = unfit(insn, USES_GS);
	else if (insn->is_rip_relative && insn->short_address)
		insn->kind = unfit(insn, "addresses memory relative to EIP");
	else if (insn->map < OTHER_MAP)
		insn->kind = insn->map ? classify_two_bytes(insn) : classify_one_byte(insn);
	else
		insn->kind = INSN_PLAIN;
	/* A LOCK prefix makes a branch invalid. */
	if (insn->kind != INSN_PLAIN && memchr(bytes, 0xf0, at))
		insn->kind = INSN_TRAPS;
}

static bool only_loads(const struct insn *insn)
{
	u8 opcode = insn->opcode;

	if (insn->map == 1)
		return (opcode & 0xf0) == 0x40 || (opcode & 0xf0) == 0x50 ||
		       is_one_of(opcode, "\x10\x18\x1f\x28\x2e\x6e\x6f\xaf\xb6\xb7\xbe\xbf");
	if (insn->map)
		return false;
	/* Arithmetic into a register, and comparisons. */
	if (opcode < 0x40)
		return opcode & 2 || opcode >= 0x38;
	if (opcode >= 0x80 && opcode <= 0x83)
		return insn_reg(insn) == 7;
	if (opcode == 0xf6 || opcode == 0xf7)
		return insn_reg(insn) == 0;
	return is_one_of(opcode, "\x63\x69\x6b\x84\x85\x8a\x8b\x8d");
}

bool insn_may_change_code(const struct insn *insn)
{
	const u8 *modrm = insn->bytes + insn->modrm_at;

	if (insn_has_memory_operand(insn))
		return !only_loads(insn) &&
		       ((*modrm & 7) != HAS_SIB || modrm[1] != 0x24 || insn->rex & (REX_X | REX_B));
	/* Stores without a ModRM operand in memory, and the instructions that serialise. */
	if (insn->map)
		return insn->map == OTHER_MAP ? insn->modrm_at && modrm[-1] == 0xf7 :
						is_one_of(insn->opcode, "\x01\xa2\xf7");
	return is_one_of(insn->opcode, "\xa2\xa3\xa4\xa5\xaa\xab");
}

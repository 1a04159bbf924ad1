// SPDX-License-Identifier: GPL-2.0 OR MIT
/* RISC-V's branches, told apart as N-Trace does it: x1 and x5 are the link registers. */
#include <stdio.h>
#include <string.h>

#include "lib/base/unaligned.h"
#include "lib/isa/llvm.h"
#include "lib/isa/riscv/riscv.h"

#define LINK_REGISTERS (BIT(1) | BIT(5))
#define REGISTER_RA    1
#define REGISTER_SP    2
#define REGISTER_A0    10
#define CODE_WFI       0x10500073

#define LLVM_WITH_ZCM 17
#define FEATURES      "+m,+a,+f,+zba,+zbb,+zbc,+zbs,"

enum form {
	FORM_PLAIN,
	FORM_ILLEGAL,
	FORM_CUSTOM,
	FORM_BRANCH,
	FORM_JAL,
	FORM_JALR,
	FORM_LUI,
	FORM_AUIPC,
	FORM_LOAD,
	FORM_STORE,
	FORM_ECALL,
	FORM_XRET,
	FORM_C_BRANCH,
	FORM_C_J,
	FORM_C_JAL,
	FORM_C_JR,
	FORM_C_JALR,
	FORM_C_LUI,
	FORM_CM_POPRET,
	FORM_CM_JT,
	FORM_CM_JALT,
};

enum requirement {
	ALWAYS,
	IF_RV32,
	IF_ZCM,
};

/* The first that matches holds. */
static const struct pattern {
	u32 mask;
	u32 value;
	enum form form;
	enum requirement requirement;
} patterns[] = {
	{ 0x0000007f, 0x00000063, FORM_BRANCH, ALWAYS },
	{ 0x0000007f, 0x0000006f, FORM_JAL, ALWAYS },
	{ 0x0000707f, 0x00000067, FORM_JALR, ALWAYS },
	{ 0x0000007f, 0x00000037, FORM_LUI, ALWAYS },
	{ 0x0000007f, 0x00000017, FORM_AUIPC, ALWAYS },
	{ 0x0000607f, 0x00002003, FORM_LOAD, ALWAYS },	/* LW and LD */
	{ 0x0000607f, 0x00002023, FORM_STORE, ALWAYS }, /* SW and SD */
	{ 0x0000005f, 0x0000000b, FORM_CUSTOM, ALWAYS },
	{ 0x0000005f, 0x0000005b, FORM_CUSTOM, ALWAYS },
	{ 0x0000001f, 0x0000001f, FORM_CUSTOM, ALWAYS }, /* longer than 32 bits */
	{ 0xffffffff, 0x00000073, FORM_ECALL, ALWAYS },
	{ 0xdfffffff, 0x10200073, FORM_XRET, ALWAYS }, /* SRET and MRET */
	{ 0xffffffff, 0x70200073, FORM_XRET, ALWAYS }, /* MNRET */
	{ 0xffffffff, 0x7b200073, FORM_XRET, ALWAYS }, /* DRET */
	{ 0xffff, 0x0000, FORM_ILLEGAL, ALWAYS },
	{ 0xc003, 0xc001, FORM_C_BRANCH, ALWAYS },
	{ 0xe003, 0xa001, FORM_C_J, ALWAYS },
	{ 0xe003, 0x2001, FORM_C_JAL, IF_RV32 },
	{ 0xefff, 0x8002, FORM_PLAIN, ALWAYS }, /* C.EBREAK */
	{ 0xf07f, 0x8002, FORM_C_JR, ALWAYS },
	{ 0xf07f, 0x9002, FORM_C_JALR, ALWAYS },
	{ 0xef83, 0x6101, FORM_PLAIN, ALWAYS }, /* C.ADDI16SP */
	{ 0xf07f, 0x6001, FORM_PLAIN, ALWAYS }, /* C.MOP */
	{ 0xe003, 0x6001, FORM_C_LUI, ALWAYS },
	{ 0xfd03, 0xbc02, FORM_CM_POPRET, IF_ZCM },
	{ 0xff83, 0xa002, FORM_CM_JT, IF_ZCM },
	{ 0xfc03, 0xa002, FORM_CM_JALT, IF_ZCM },
};

struct encoding {
	enum form form;
	u32 word; /* no more than the first 32 bits */
	u8 length;
};

/* 0 for the encodings of more than 64 bits. */
static u8 length_of(u8 first)
{
	if (~first & 0x03)
		return 2;
	if (~first & 0x1c)
		return 4;
	return ~first & 0x20 ? 6 : ~first & 0x40 ? 8 : 0;
}

static struct encoding fetch(enum code_mode mode, const u8 *bytes, size_t size)
{
	const bool met[] = {
		[ALWAYS] = true, [IF_RV32] = !is_64_bit(mode), [IF_ZCM] = has_zcm(mode)
	};
	u8 length = size ? length_of(*bytes) : 0;
	u32 word;

	if (!length || length > size)
		return (struct encoding){ .form = FORM_ILLEGAL };
	word = length == 2 ? get_le(bytes, 2) : get_le(bytes, 4);
	for (const struct pattern *at = patterns; at < patterns + ARRAY_SIZE(patterns); at++)
		if ((word & at->mask) == at->value && met[at->requirement])
			return (struct encoding){ at->form, word, length };
	return (struct encoding){ FORM_PLAIN, word, length };
}

static u32 bits(u32 word, unsigned int high, unsigned int low)
{
	return word >> low & (BIT(high - low + 1) - 1);
}

/* Also C.JR's and C.JALR's source. */
static u32 rd(u32 word)
{
	return bits(word, 11, 7);
}

static u32 rs1(u32 word)
{
	return bits(word, 19, 15);
}

static u32 rs2(u32 word)
{
	return bits(word, 24, 20);
}

static s32 immediate(struct encoding encoding)
{
	u32 w = encoding.word;

	switch (encoding.form) {
	case FORM_BRANCH:
		return (s32)sign_extend(bits(w, 31, 31) << 12 | bits(w, 7, 7) << 11 |
						bits(w, 30, 25) << 5 | bits(w, 11, 8) << 1,
					13);
	case FORM_JAL:
		return (s32)sign_extend(bits(w, 31, 31) << 20 | bits(w, 19, 12) << 12 |
						bits(w, 20, 20) << 11 | bits(w, 30, 21) << 1,
					21);
	case FORM_C_BRANCH:
		return (s32)sign_extend(bits(w, 12, 12) << 8 | bits(w, 6, 5) << 6 |
						bits(w, 2, 2) << 5 | bits(w, 11, 10) << 3 |
						bits(w, 4, 3) << 1,
					9);
	case FORM_C_J:
	case FORM_C_JAL:
		return (s32)sign_extend(bits(w, 12, 12) << 11 | bits(w, 8, 8) << 10 |
						bits(w, 10, 9) << 8 | bits(w, 6, 6) << 7 |
						bits(w, 7, 7) << 6 | bits(w, 2, 2) << 5 |
						bits(w, 11, 11) << 4 | bits(w, 5, 3) << 1,
					12);
	case FORM_JALR:
	case FORM_LOAD:
		return (s32)w >> 20;
	case FORM_LUI:
	case FORM_AUIPC:
		return (s32)(w & ~0xfffU);
	case FORM_C_LUI:
		return (s32)sign_extend(bits(w, 12, 12) << 17 | bits(w, 6, 2) << 12, 18);
	default:
		return 0;
	}
}

static bool is_link(u32 reg)
{
	return BIT(reg) & LINK_REGISTERS;
}

static bool loads_constant(enum form form)
{
	return form == FORM_LUI || form == FORM_AUIPC || form == FORM_C_LUI;
}

static struct instruction direct(struct encoding encoding, enum branch_kind kind)
{
	return (struct instruction){ .kind = kind,
				     .displacement = immediate(encoding) - encoding.length };
}

static struct instruction indirect(struct encoding jump, u32 link, u32 base, struct encoding before)
{
	struct instruction insn = { .traits = is_link(base) && base != link ? TRAIT_POPS : 0 };
	u32 constant = ((u32)immediate(before) + immediate(jump)) & ~1U;

	if (is_link(link))
		insn.kind = BRANCH_INDIRECT_CALL;
	else
		insn.kind = is_link(base) ? BRANCH_RETURN : BRANCH_INDIRECT_JUMP;
	if (!base || !loads_constant(before.form) || rd(before.word) != base)
		return insn;
	if (before.form == FORM_AUIPC)
		constant -= before.length + jump.length;
	insn.traits |= before.form == FORM_AUIPC ? TRAIT_RELATIVE : TRAIT_ABSOLUTE;
	insn.displacement = (s32)constant;
	return insn;
}

static struct instruction classify(struct encoding encoding, struct encoding before)
{
	u32 word = encoding.word;

	switch (encoding.form) {
	case FORM_ILLEGAL:
		return (struct instruction){ .kind = BRANCH_INVALID };
	case FORM_CUSTOM:
		return (struct instruction){ .traits = TRAIT_CUSTOM };
	case FORM_BRANCH:
	case FORM_C_BRANCH:
		return direct(encoding, BRANCH_CONDITIONAL);
	case FORM_JAL:
		return direct(encoding, is_link(rd(word)) ? BRANCH_CALL : BRANCH_JUMP);
	case FORM_C_J:
		return direct(encoding, BRANCH_JUMP);
	case FORM_C_JAL:
		return direct(encoding, BRANCH_CALL);
	case FORM_JALR:
		return indirect(encoding, rd(word), rs1(word), before);
	case FORM_C_JR:
		return indirect(encoding, 0, rd(word), before);
	case FORM_C_JALR:
		return indirect(encoding, REGISTER_RA, rd(word), before);
	case FORM_ECALL:
		return (struct instruction){ .kind = BRANCH_FAR_CALL };
	case FORM_XRET:
		return (struct instruction){ .kind = BRANCH_FAR_RETURN };
	case FORM_CM_POPRET:
		return (struct instruction){ .kind = BRANCH_RETURN, .traits = TRAIT_POPS };
	case FORM_CM_JT:
	case FORM_CM_JALT:
		return (struct instruction){
			.kind = encoding.form == FORM_CM_JT ? BRANCH_INDIRECT_JUMP :
							      BRANCH_INDIRECT_CALL,
			.traits = TRAIT_TABLE,
			.displacement = (s32)bits(word, 9, 2),
		};
	default:
		return (struct instruction){};
	}
}

static struct instruction riscv_decode(enum code_mode mode, const u8 *bytes, size_t size,
				       size_t behind)
{
	struct encoding encoding = fetch(mode, bytes, size), before = {};
	struct instruction insn;

	if (encoding.form == FORM_JALR || encoding.form == FORM_C_JR ||
	    encoding.form == FORM_C_JALR)
		before = fetch(mode, bytes - behind, behind);
	insn = classify(encoding, before);
	insn.length = encoding.length;
	return insn;
}

static const char *features(enum code_mode mode, int version)
{
	if (!has_zcm(mode))
		return FEATURES "+c,+d,+v,+zfh";
	return version < LLVM_WITH_ZCM ? FEATURES "+c" : FEATURES "+zca,+zcb,+zcmp,+zcmt";
}

static void riscv_disassemble(enum code_mode mode, const u8 *bytes, size_t size, u64 address,
			      char *text, size_t text_size)
{
	const struct llvm_target target = { "RISC-V", "RISCV",
					    is_64_bit(mode) ? "riscv64" : "riscv32", features };
	struct instruction insn = riscv_decode(mode, bytes, size, 0);
	char line[LLVM_TEXT_SIZE];

	if (!llvm_disassemble(&target, mode, bytes, size, line)) {
		snprintf(text, text_size, ".insn 0x%0*llx", 2 * insn.length,
			 get_le(bytes, insn.length));
		return;
	}
	if (is_direct_branch(insn.kind) || insn.kind == BRANCH_CONDITIONAL)
		llvm_replace_offset(line,
				    wrap_address(mode, address + insn.length + insn.displacement));
	snprintf(text, text_size, "%s", line);
}

/* A stub loads the slot's page, then the slot, and jumps. */
static size_t riscv_plt_slot(enum code_mode mode, const u8 *bytes, size_t size, u64 address,
			     u64 *slot)
{
	struct encoding page = fetch(mode, bytes, size);
	struct encoding load = fetch(mode, bytes + page.length, size - page.length);

	*slot = wrap_address(mode, address + immediate(page) + immediate(load));
	if (page.form != FORM_AUIPC || load.form != FORM_LOAD || rs1(load.word) != rd(page.word))
		return 0;
	return page.length + load.length;
}

static enum stack_effect riscv_stack_effect(enum code_mode mode, const u8 *bytes, size_t size)
{
	enum stack_effect effect = STACK_KEPT;
	struct encoding encoding;

	for (size_t at = 0; (encoding = fetch(mode, bytes + at, size - at)).length;) {
		enum branch_kind kind = classify(encoding, (struct encoding){}).kind;

		at += encoding.length;
		if (encoding.form == FORM_LOAD && rd(encoding.word) == REGISTER_SP)
			effect = STACK_LOADED;
		else if (at < size && kind != BRANCH_NONE && kind != BRANCH_CONDITIONAL)
			effect = STACK_KEPT;
	}
	return effect;
}

static bool riscv_saves_caller(enum code_mode mode, const u8 *bytes, size_t size, size_t entry)
{
	const u64 wanted = BIT(REGISTER_RA) | BIT(REGISTER_SP);
	size_t at = entry;
	u64 saved = 0;

	for (int i = 0; i < MAX_SETJMP_LENGTH && at < size; i++) {
		struct encoding encoding = fetch(mode, bytes + at, size - at);
		struct instruction insn = riscv_decode(mode, bytes + at, size - at, 0);

		if (insn.kind != BRANCH_NONE && insn.kind != BRANCH_JUMP)
			break;
		if (encoding.form == FORM_STORE && rs1(encoding.word) == REGISTER_A0)
			saved |= BIT(rs2(encoding.word));
		at += insn.length + (insn.kind == BRANCH_JUMP ? insn.displacement : 0);
	}
	return (saved & wanted) == wanted;
}

static bool riscv_halts(u32 code)
{
	return code == CODE_WFI;
}

static bool names_zcm(const struct code_section *attributes)
{
	const char *text = (const char *)attributes->bytes;
	/* Tag_RISCV_arch is 5. */
	const char *at = attributes->size ? memmem(text, attributes->size, "\x05rv", 3) : NULL;
	bool zcm = false;
	u64 xlen;

	if (at && memchr(at, '\0', text + attributes->size - at))
		riscv_parse_isa(at + 1, &xlen, &zcm);
	return zcm;
}

static void riscv_take_section(const struct code_section *section, struct code_facts *facts)
{
	if (!strcmp(section->name, ".riscv.attributes") && names_zcm(section))
		facts->mode = riscv_mode(is_64_bit(facts->mode) ? 64 : 32, true);
	if (!strcmp(section->name, ".riscv.jvt"))
		facts->jump_table = facts->jump_table ?: section->address;
}

const struct isa riscv_isa = {
	.decode = riscv_decode,
	.disassemble = riscv_disassemble,
	.plt_slot = riscv_plt_slot,
	.halts = riscv_halts,
	.stack_effect = riscv_stack_effect,
	.saves_caller = riscv_saves_caller,
	.take_section = riscv_take_section,
};

bool riscv_parse_isa(const char *name, u64 *xlen, bool *zcm)
{
	if (!strncasecmp(name, "rv32", 4))
		*xlen = 32;
	else if (!strncasecmp(name, "rv64", 4))
		*xlen = 64;
	else
		return false;
	*zcm = strcasestr(name, "zcmp") || strcasestr(name, "zcmt") || strcasestr(name, "_zce");
	return true;
}

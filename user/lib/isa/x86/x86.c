// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <Zydis/Zydis.h>
#include <stdio.h>

#include "lib/base/text.h"
#include "lib/isa/x86/x86.h"

#define OPCODE_MOV_TO_CR 0x22
#define CODE_HLT	 0xf4
#define CODE_MWAIT	 0xc9010f

static const struct {
	ZydisMachineMode machine;
	ZydisStackWidth stack;
} modes[NR_CODE_MODES] = {
	[MODE_X86_64] = { ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64 },
	[MODE_X86_32] = { ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32 },
	[MODE_X86_16] = { ZYDIS_MACHINE_MODE_LONG_COMPAT_16, ZYDIS_STACK_WIDTH_16 },
};

static bool decode(enum code_mode mode, const u8 *bytes, size_t size, ZydisDecodedInstruction *insn)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, modes[mode].machine, modes[mode].stack);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, bytes, size, insn));
}

static bool decode_operands(enum code_mode mode, const u8 *bytes, size_t size,
			    ZydisDecodedInstruction *insn, ZydisDecodedOperand *operands)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, modes[mode].machine, modes[mode].stack);
	return ZYAN_SUCCESS(ZydisDecoderDecodeFull(&decoder, bytes, size, insn, operands));
}

static enum branch_kind classify(const ZydisDecodedInstruction *insn)
{
	bool far = insn->meta.branch_type == ZYDIS_BRANCH_TYPE_FAR;
	bool direct = insn->raw.imm[0].is_relative;

	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return far ? BRANCH_FAR_JUMP : direct ? BRANCH_JUMP : BRANCH_INDIRECT_JUMP;
	case ZYDIS_MNEMONIC_CALL:
		if (!direct)
			return far ? BRANCH_FAR_CALL : BRANCH_INDIRECT_CALL;
		/* A call of the next instruction only reads the IP, and will not return. */
		return insn->raw.imm[0].value.s ? BRANCH_CALL : BRANCH_JUMP;
	case ZYDIS_MNEMONIC_RET:
		return far ? BRANCH_FAR_RETURN : BRANCH_RETURN;
	case ZYDIS_MNEMONIC_INT:
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
	case ZYDIS_MNEMONIC_VMCALL:
		return BRANCH_FAR_CALL;
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_RSM:
	case ZYDIS_MNEMONIC_SYSEXIT:
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_UIRET:
		return BRANCH_FAR_RETURN;
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return BRANCH_VM_ENTRY;
	case ZYDIS_MNEMONIC_PTWRITE:
		return BRANCH_TRACE_WRITE;
	case ZYDIS_MNEMONIC_MOV:
		if (insn->opcode_map == ZYDIS_OPCODE_MAP_0F && insn->opcode == OPCODE_MOV_TO_CR &&
		    insn->raw.modrm.reg == 3)
			return BRANCH_SPACE_SWITCH;
		return BRANCH_NONE;
	case ZYDIS_MNEMONIC_XBEGIN:
		/* Its operand is where an abort goes, which the trace reports as an event. */
		return BRANCH_NONE;
	default:
		return direct ? BRANCH_CONDITIONAL : BRANCH_NONE;
	}
}

static struct recent_instruction find_recent_branch(enum code_mode mode, const u8 *bytes,
						    size_t size)
{
	return mode == MODE_X86_64 ? x86_recent_branch(bytes, size) : (struct recent_instruction){};
}

/* For bytes that Zydis has refused. */
static struct recent_instruction find_recent(enum code_mode mode, const u8 *bytes, size_t size)
{
	u8 plain[X86_REWRITE_SIZE], extra;
	size_t plain_size = mode == MODE_X86_64 ? x86_without_rex2(bytes, size, plain, &extra) : 0;
	ZydisDecodedInstruction insn;

	if (plain_size && decode(mode, plain, plain_size, &insn))
		return (struct recent_instruction){ insn.length + extra, classify(&insn),
						    ZydisMnemonicGetString(insn.mnemonic) };
	if (plain_size) {
		struct recent_instruction found = x86_recent_other(true, plain, plain_size);

		found.length += found.length ? extra : 0;
		return found;
	}
	return mode == MODE_X86_16 ? (struct recent_instruction){} :
				     x86_recent_other(mode == MODE_X86_64, bytes, size);
}

static struct instruction decode_any(enum code_mode mode, const u8 *bytes, size_t size)
{
	struct recent_instruction recent = find_recent_branch(mode, bytes, size);
	ZydisDecodedInstruction insn;
	struct instruction result;

	if (recent.length || !decode(mode, bytes, size, &insn)) {
		recent = recent.length ? recent : find_recent(mode, bytes, size);
		return (struct instruction){ .length = recent.length,
					     .kind = recent.length ? recent.kind : BRANCH_INVALID };
	}
	result = (struct instruction){ .length = insn.length, .kind = classify(&insn) };
	if (is_direct_branch(result.kind) || result.kind == BRANCH_CONDITIONAL)
		result.displacement = (s32)insn.raw.imm[0].value.s;
	return result;
}

static struct instruction x86_decode(enum code_mode mode, const u8 *bytes, size_t size,
				     size_t behind)
{
	struct instruction common = x86_decode_common(bytes, mode == MODE_X86_64 ? size : 0);

	return common.length ? common : decode_any(mode, bytes, size);
}

static void x86_disassemble(enum code_mode mode, const u8 *bytes, size_t size, u64 address,
			    char *text, size_t text_size)
{
	struct recent_instruction recent = find_recent_branch(mode, bytes, size);
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction insn;
	ZydisFormatter formatter;

	if (recent.length || !decode_operands(mode, bytes, size, &insn, operands)) {
		recent = recent.length ? recent : find_recent(mode, bytes, size);
		snprintf(text, text_size, "%s", recent.length ? recent.name : "(bad)");
		return;
	}
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_HEX_UPPERCASE, ZYAN_FALSE);
	ZydisFormatterSetProperty(&formatter, ZYDIS_FORMATTER_PROP_ADDR_PADDING_ABSOLUTE,
				  (ZyanUPointer)ZYDIS_PADDING_DISABLED);
	ZydisFormatterFormatInstruction(&formatter, &insn, operands, insn.operand_count_visible,
					text, text_size, address, NULL);
}

/* mold passes the stub's index in a register, and lld's retpolines for i386 save %eax. */
static bool may_begin_stub(const ZydisDecodedInstruction *insn)
{
	return insn->mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
	       insn->mnemonic == ZYDIS_MNEMONIC_ENDBR32 ||
	       (insn->mnemonic == ZYDIS_MNEMONIC_MOV && insn->raw.imm[0].size) ||
	       (insn->mnemonic == ZYDIS_MNEMONIC_PUSH && insn->length == 1);
}

/* A stub jumps through the slot, or loads it for a retpoline. */
static size_t x86_plt_slot(enum code_mode mode, const u8 *bytes, size_t size, u64 address,
			   u64 *slot)
{
	ZydisDecodedInstruction insn;
	size_t at = 0;
	u64 base;

	do {
		if (!decode(mode, bytes + at, size - at, &insn))
			return 0;
		at += insn.length;
	} while (may_begin_stub(&insn));
	if (!insn.raw.disp.size ||
	    (insn.mnemonic != ZYDIS_MNEMONIC_MOV && classify(&insn) != BRANCH_INDIRECT_JUMP))
		return 0;
	base = mode == MODE_X86_64 ? address + at : insn.raw.modrm.mod ? *slot : 0;
	*slot = wrap_address(mode, base + insn.raw.disp.value);
	return at;
}

static bool x86_halts(u32 code)
{
	return code == CODE_HLT || code == CODE_MWAIT;
}

/* The far transfers are alike to the flow, but not to a reader. */
static const char *x86_far_branch_name(enum code_mode mode, const u8 *bytes, size_t size)
{
	static const struct {
		const char *mnemonic;
		const char *name;
	} names[] = {
		{ "iret", "iret" }, { "uiret", "iret" },     { "eret", "iret" },
		{ "int", "int" },   { "lcall", "far-call" }, { "lret", "far-ret" },
	};
	char text[64] = "";

	x86_disassemble(mode, bytes, size, 0, text, sizeof(text));
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (has_prefix(text, names[i].mnemonic))
			return names[i].name;
	return NULL;
}

const struct isa x86_isa = {
	.decode = x86_decode,
	.disassemble = x86_disassemble,
	.plt_slot = x86_plt_slot,
	.halts = x86_halts,
	.stack_effect = x86_stack_effect,
	.saves_caller = x86_saves_caller,
	.thunk_effect = x86_thunk_effect,
	.try_size = x86_try_size,
	.far_branch_name = x86_far_branch_name,
	.shows_interrupt_flag = true,
};

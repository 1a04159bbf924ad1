// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <stdio.h>

#include "lib/base/unaligned.h"
#include "lib/isa/isa.h"
#include "lib/isa/llvm.h"

#define WORD_SIZE 4
#define PAGE_SIZE 4096

#define REGISTER_ARGUMENT 0
#define REGISTER_FRAME	  29
#define REGISTER_STACK	  31

#define GROUP_OF_BRANCHES 5

#define CODE_WFI   0xd503207f
#define CODE_BTI_C 0xd503245f

/* Shorter runs of zeroes pad code, and may have been patched since the file was made. */
#define LEAST_BLANK_SIZE KIB

#define LLVM_WITH_ALL_FEATURES 15

/* The first matching pattern applies. */
static const struct pattern {
	u32 mask;
	u32 value;
	enum branch_kind kind;
	u8 offset_bits; /* of a direct branch; they count words, from bit 5 unless there are 26 */
	bool needs_wfx;
} patterns[] = {
	{ 0xfc000000, 0x14000000, BRANCH_JUMP, 26, false },
	{ 0xfc000000, 0x94000000, BRANCH_CALL, 26, false },
	{ 0xff000000, 0x54000000, BRANCH_CONDITIONAL, 19, false }, /* B.cond and BC.cond */
	{ 0x7e000000, 0x34000000, BRANCH_CONDITIONAL, 19, false }, /* CBZ and CBNZ */
	{ 0x7e000000, 0x36000000, BRANCH_CONDITIONAL, 14, false }, /* TBZ and TBNZ */
	{ 0x7e000000, 0x74000000, BRANCH_CONDITIONAL, 9, false },  /* compare and branch */
	/* These four include the forms that authenticate their target. */
	{ 0xfee00000, 0xd6000000, BRANCH_INDIRECT_JUMP, 0, false },
	{ 0xfee00000, 0xd6200000, BRANCH_INDIRECT_CALL, 0, false },
	{ 0xffe00000, 0xd6400000, BRANCH_RETURN, 0, false },
	{ 0xffe00000, 0xd6800000, BRANCH_FAR_RETURN, 0, false },
	{ 0xffc0001f, 0x5500001f, BRANCH_RETURN, 0, false },	 /* RETAASPPC and RETABSPPC */
	{ 0xfffffbff, 0xd6ff03e0, BRANCH_FAR_RETURN, 0, false }, /* TEXIT */
	{ 0xffe0001f, 0xd4000001, BRANCH_FAR_CALL, 0, false },	 /* SVC */
	{ 0xffe0001e, 0xd4000002, BRANCH_FAR_CALL, 0, false },	 /* HVC and SMC */
	{ 0xfffff0ff, 0xd50330df, BRANCH_WAYPOINT, 0, false },	 /* ISB */
	{ 0xffffffe0, 0xd5233060, BRANCH_WAYPOINT, 0, false },	 /* TSTART */
	{ 0xffffffdf, 0xd503205f, BRANCH_WAYPOINT, 0, true },	 /* WFE and WFI */
	{ 0xffffffc0, 0xd5031000, BRANCH_WAYPOINT, 0, true },	 /* WFET and WFIT */
};

static u32 field(u32 word, unsigned int low, unsigned int width)
{
	return word >> low & (BIT(width) - 1);
}

static u32 destination(u32 word)
{
	return field(word, 0, 5);
}

static u32 source(u32 word)
{
	return field(word, 5, 5);
}

static s64 word_offset(u32 word, unsigned int bits)
{
	return (s64)sign_extend(field(word, bits == 26 ? 0 : 5, bits), bits) * WORD_SIZE;
}

static struct instruction classify(enum code_mode mode, u32 word)
{
	/* All patterns are in the group of branches and system instructions. */
	if (field(word, 26, 3) != GROUP_OF_BRANCHES)
		return (struct instruction){ .length = WORD_SIZE };
	for (const struct pattern *at = patterns; at < patterns + ARRAY_SIZE(patterns); at++) {
		if ((word & at->mask) != at->value || (at->needs_wfx && mode != MODE_A64_WFX))
			continue;
		return (struct instruction){
			.length = WORD_SIZE,
			.kind = at->kind,
			.displacement = at->offset_bits ? (s32)word_offset(word, at->offset_bits) -
								  WORD_SIZE :
							  0,
		};
	}
	return (struct instruction){ .length = WORD_SIZE };
}

/* Past the end it gives 0. */
static u32 fetch(const u8 *bytes, size_t size, size_t at)
{
	return at < size && size - at >= WORD_SIZE ? get_le(bytes + at, WORD_SIZE) : 0;
}

static struct instruction decode(enum code_mode mode, const u8 *bytes, size_t size, size_t behind)
{
	/* Reject long runs of zeroes, or the decoder would walk through empty memory. */
	if (size < WORD_SIZE ||
	    (!*bytes && !memcmp(bytes, bytes + 1, min(size, (size_t)LEAST_BLANK_SIZE) - 1)))
		return (struct instruction){ .kind = BRANCH_INVALID };
	return classify(mode, fetch(bytes, size, 0));
}

static bool is_adrp(u32 word)
{
	return (word & 0x9f000000) == 0x90000000;
}

/* What an ADR or an ADRP at @address computes. */
static u64 computed_address(u32 word, u64 address)
{
	u64 offset = sign_extend(field(word, 5, 19) << 2 | field(word, 29, 2), 21);

	return is_adrp(word) ? address - address % PAGE_SIZE + offset * PAGE_SIZE :
			       address + offset;
}

static const char *features(enum code_mode mode, int version)
{
	if (version >= LLVM_WITH_ALL_FEATURES)
		return "+all";
	return "+v9.3a,+aes,+sha2,+sha3,+sm4,+fp16fml,+mte,+rand,+tme,+sme,+spe,+sve2-bitperm,+ls64";
}

static void disassemble(enum code_mode mode, const u8 *bytes, size_t size, u64 address, char *text,
			size_t text_size)
{
	static const struct llvm_target target = { "Arm", "AArch64", "aarch64", features };
	u32 word = fetch(bytes, size, 0);
	struct instruction insn = classify(mode, word);
	char line[LLVM_TEXT_SIZE];

	if (!llvm_disassemble(&target, mode, bytes, size, line))
		snprintf(line, sizeof(line), ".inst 0x%08x", word);
	else if (is_direct_branch(insn.kind) || insn.kind == BRANCH_CONDITIONAL)
		llvm_replace_offset(line, address + WORD_SIZE + insn.displacement);
	else if ((word & 0x1f000000) == 0x10000000)
		llvm_replace_offset(line, computed_address(word, address));
	else if ((word & 0x3b000000) == 0x18000000) /* a load of a literal */
		llvm_replace_offset(line, address + word_offset(word, 19));
	snprintf(text, text_size, "%s", line);
}

/* A PLT stub computes the slot's page with ADRP and loads the slot. It may begin with a BTI. */
static size_t plt_slot(enum code_mode mode, const u8 *bytes, size_t size, u64 address, u64 *slot)
{
	size_t at = fetch(bytes, size, 0) == CODE_BTI_C ? WORD_SIZE : 0;
	u32 page = fetch(bytes, size, at), load = fetch(bytes, size, at + WORD_SIZE);

	if (!is_adrp(page) || (load & 0xffc00000) != 0xf9400000 ||
	    source(load) != destination(page))
		return 0;
	*slot = computed_address(page, address + at) + field(load, 10, 12) * sizeof(u64);
	return at + 2UL * WORD_SIZE;
}

static bool halts(u32 code)
{
	return code == CODE_WFI;
}

/* "mov" to or from the stack pointer, which is an addition of 0. */
static bool is_stack_move(u32 word)
{
	return (word & 0xfffffc00) == 0x91000000;
}

/* The 64-bit registers that an LDR, an LDUR or an LDP loads, a bit for each. */
static u32 loaded_registers(u32 word)
{
	if ((word & 0xfec00000) == 0xf8400000)
		return BIT(destination(word));
	if ((word & 0xfe400000) == 0xa8400000)
		return BIT(destination(word)) | BIT(field(word, 10, 5));
	return 0;
}

/* No instruction loads the stack pointer itself, so the value passes through another register. */
static enum stack_effect stack_effect(enum code_mode mode, const u8 *bytes, size_t size)
{
	enum stack_effect effect = STACK_KEPT;
	u32 loaded = 0;

	for (size_t at = 0; at + WORD_SIZE <= size; at += WORD_SIZE) {
		u32 word = fetch(bytes, size, at);
		enum branch_kind kind = classify(mode, word).kind;

		loaded |= loaded_registers(word);
		if (is_stack_move(word) && destination(word) == REGISTER_STACK) {
			/* A move from the frame pointer is an ordinary epilogue. */
			if (source(word) == REGISTER_FRAME)
				effect = STACK_KEPT;
			else
				effect = loaded & BIT(source(word)) ? STACK_LOADED : STACK_COPIED;
		} else if (at + WORD_SIZE < size && kind >= BRANCH_JUMP &&
			   kind != BRANCH_CONDITIONAL) {
			effect = STACK_KEPT;
			loaded = 0;
		}
	}
	return effect;
}

/*
 * Recognises setjmp(). glibc scrambles the return address and the stack pointer before storing
 * them, so look instead for a store of the frame pointer through the first argument, and a read of
 * the stack pointer.
 */
static bool saves_caller(enum code_mode mode, const u8 *bytes, size_t size, size_t entry)
{
	bool saves_frame = false, reads_stack = false;
	size_t at = entry;

	for (int i = 0; i < MAX_SETJMP_LENGTH; i++) {
		u32 word = fetch(bytes, size, at);
		struct instruction insn = classify(mode, word);

		if (!word || (insn.kind != BRANCH_NONE && insn.kind != BRANCH_JUMP))
			break;
		saves_frame |= (word & 0xffc00000) == 0xa9000000 &&
			       source(word) == REGISTER_ARGUMENT &&
			       destination(word) == REGISTER_FRAME;
		reads_stack |= is_stack_move(word) && source(word) == REGISTER_STACK &&
			       destination(word) != REGISTER_FRAME;
		at += WORD_SIZE + insn.displacement;
	}
	return saves_frame && reads_stack;
}

const struct isa a64_isa = {
	.decode = decode,
	.disassemble = disassemble,
	.plt_slot = plt_slot,
	.halts = halts,
	.stack_effect = stack_effect,
	.saves_caller = saves_caller,
};

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Recognises x86 code that does more to the stack than call and return. */
#include <Zydis/Zydis.h>

#include "lib/base/unaligned.h"
#include "lib/isa/x86/x86.h"

/* "lea HANDLER(%rip), %r11; push %r11", or the same with another of %r8 to %r15. */
#define LEA_SIZE  7
#define PUSH_SIZE 2

/* Some code, and the instruction of it that was decoded last. */
struct reader {
	ZydisDecoder decoder;
	const u8 *bytes;
	size_t size;
	size_t next;
	ZydisRegister stack_pointer;
	ZydisRegister frame_pointer;
	int word;
	ZydisDecodedInstruction insn;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static void reader_init(struct reader *reader, enum code_mode mode, const u8 *bytes, size_t size)
{
	bool wide = mode == MODE_X86_64;

	ZydisDecoderInit(&reader->decoder,
			 wide ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
			 wide ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	reader->bytes = bytes;
	reader->size = mode == MODE_X86_16 ? 0 : size;
	reader->next = 0;
	reader->stack_pointer = wide ? ZYDIS_REGISTER_RSP : ZYDIS_REGISTER_ESP;
	reader->frame_pointer = wide ? ZYDIS_REGISTER_RBP : ZYDIS_REGISTER_EBP;
	reader->word = wide ? 8 : 4;
}

/* Skips the instructions that only pad, or mark a target. */
static bool read_next(struct reader *reader)
{
	do {
		if (reader->next >= reader->size ||
		    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(
			    &reader->decoder, reader->bytes + reader->next,
			    reader->size - reader->next, &reader->insn, reader->operands)))
			return false;
		reader->next += reader->insn.length;
	} while (reader->insn.mnemonic == ZYDIS_MNEMONIC_NOP ||
		 reader->insn.mnemonic == ZYDIS_MNEMONIC_ENDBR64 ||
		 reader->insn.mnemonic == ZYDIS_MNEMONIC_ENDBR32);
	return true;
}

static bool is(const struct reader *reader, ZydisMnemonic mnemonic)
{
	return reader->insn.mnemonic == mnemonic;
}

/* Goes on at the target, if the last instruction is a direct branch of this kind. */
static bool follow(struct reader *reader, ZydisMnemonic mnemonic)
{
	if (!is(reader, mnemonic) || !reader->insn.raw.imm[0].is_relative)
		return false;
	reader->next += reader->insn.raw.imm[0].value.s;
	return true;
}

static bool is_register(const struct reader *reader, int index, ZydisRegister name)
{
	const ZydisDecodedOperand *operand = &reader->operands[index];

	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static bool is_stack_slot(const struct reader *reader, int index, s64 offset)
{
	const ZydisDecodedOperand *operand = &reader->operands[index];

	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       operand->mem.base == reader->stack_pointer &&
	       operand->mem.index == ZYDIS_REGISTER_NONE && operand->mem.disp.value == offset;
}

/* The code that a thunk calls is one instruction and a return. */
static enum stack_effect thunk_return_effect(struct reader *reader)
{
	enum stack_effect effect = STACK_KEPT;

	if (!read_next(reader))
		return STACK_KEPT;
	if (is(reader, ZYDIS_MNEMONIC_MOV) && is_stack_slot(reader, 0, 0))
		effect = STACK_RETURN_REPLACED;
	if (is(reader, ZYDIS_MNEMONIC_LEA) && is_register(reader, 0, reader->stack_pointer) &&
	    is_stack_slot(reader, 1, reader->word))
		effect = STACK_RETURN_DROPPED;
	return effect && read_next(reader) && is(reader, ZYDIS_MNEMONIC_RET) ? effect : STACK_KEPT;
}

/* A quick filter: most code has no opcode and ModRM byte of a move to the stack pointer. */
static bool may_set_stack(const u8 *bytes, size_t size)
{
	for (size_t i = 0; i + 1 < size; i++)
		if ((bytes[i] == 0x8b && (bytes[i + 1] & 0x38) == 0x20) ||
		    (bytes[i] == 0x89 && (bytes[i + 1] & 0xc7) == 0xc4))
			return true;
	return false;
}

enum stack_effect x86_stack_effect(enum code_mode mode, const u8 *bytes, size_t size)
{
	enum stack_effect effect = STACK_KEPT;
	struct reader reader;

	reader_init(&reader, mode, bytes, size);
	if (!may_set_stack(bytes, size))
		return thunk_return_effect(&reader);
	while (read_next(&reader)) {
		bool sets_stack = is(&reader, ZYDIS_MNEMONIC_MOV) &&
				  is_register(&reader, 0, reader.stack_pointer);

		if (sets_stack && reader.operands[1].type == ZYDIS_OPERAND_TYPE_MEMORY)
			effect = STACK_LOADED;
		else if (sets_stack)
			/* A move from the frame pointer is an ordinary epilogue. */
			effect = is_register(&reader, 1, reader.frame_pointer) ? STACK_KEPT :
										 STACK_COPIED;
		else if (reader.next < size && reader.insn.meta.branch_type &&
			 reader.insn.meta.category != ZYDIS_CATEGORY_COND_BR)
			effect = STACK_KEPT;
	}
	reader.next = 0;
	return effect ?: thunk_return_effect(&reader);
}

enum stack_effect x86_thunk_effect(enum code_mode mode, const u8 *bytes, size_t size)
{
	struct reader reader;

	reader_init(&reader, mode, bytes, size);
	if (!read_next(&reader))
		return STACK_KEPT;
	if (follow(&reader, ZYDIS_MNEMONIC_CALL))
		return thunk_return_effect(&reader);
	/* AMD's form, and LLVM's against load value injection, only wait before they jump. */
	if (is(&reader, ZYDIS_MNEMONIC_LFENCE) && read_next(&reader) &&
	    is(&reader, ZYDIS_MNEMONIC_JMP) &&
	    reader.operands[0].type == ZYDIS_OPERAND_TYPE_REGISTER)
		return STACK_RETURN_REPLACED;
	return STACK_KEPT;
}

static bool moves_stack(const struct reader *reader)
{
	for (int i = 0; i < reader->insn.operand_count; i++)
		if (is_register(reader, i, reader->stack_pointer) &&
		    reader->operands[i].actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
			return true;
	return false;
}

bool x86_saves_caller(enum code_mode mode, const u8 *bytes, size_t size, size_t entry)
{
	bool has_stack = false, has_ip = false;
	struct reader reader;

	reader_init(&reader, mode, bytes, size);
	reader.next = entry;
	for (int i = 0; i < MAX_SETJMP_LENGTH && read_next(&reader) && !moves_stack(&reader); i++) {
		if (reader.insn.meta.branch_type && !follow(&reader, ZYDIS_MNEMONIC_JMP))
			break;
		has_stack |=
			is(&reader, ZYDIS_MNEMONIC_LEA) && is_stack_slot(&reader, 1, reader.word);
		has_ip |= is(&reader, ZYDIS_MNEMONIC_MOV) && is_stack_slot(&reader, 1, 0);
	}
	return has_stack && has_ip;
}

/*
 * x86 code cannot be decoded backwards, but the LEA and PUSH can be found by their bytes, since the
 * LEA's displacement must equal its distance to the handler.
 */
size_t x86_try_size(enum code_mode mode, const u8 *bytes, size_t handler)
{
	if (mode != MODE_X86_64)
		return 0;
	for (size_t size = LEA_SIZE + PUSH_SIZE; size <= handler; size++) {
		const u8 *lea = bytes + handler - size, *push = lea + LEA_SIZE;

		if (lea[0] == 0x4c && lea[1] == 0x8d && (lea[2] & 0xc7) == 0x05 &&
		    get_le(lea + 3, 4) == size - LEA_SIZE && push[0] == 0x41 &&
		    push[1] == 0x50 + (lea[2] >> 3))
			return size;
	}
	return 0;
}

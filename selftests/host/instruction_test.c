// SPDX-License-Identifier: GPL-2.0 OR MIT
/* What the software tracer makes of random instructions, against Zydis's full decoding. */
#include <Zydis/Zydis.h>

#include "host/harness.h"
#include "lib/base/unaligned.h"
#include "record/software/instruction.h"

#define NR_TRIES 400000

static u8 random_byte(void)
{
	return random() >> 8;
}

/* Prefixes and escapes are made far more common than chance would have them. */
static void make_bytes(u8 *bytes)
{
	static const u8 prefixes[] = { 0x66, 0x67, 0xf2, 0xf3, 0x2e, 0x64, 0x49, 0x4d };
	static const u8 escapes[] = { 0x0f, 0x0f, 0x0f, 0xc4, 0xc5, 0x62 };
	size_t at = 0;

	for (size_t i = 0; i < 2 * MAX_INSN_SIZE; i++)
		bytes[i] = random_byte();
	while (at < 3 && random_byte() < 64)
		bytes[at++] = prefixes[random_byte() % sizeof(prefixes)];
	if (random_byte() < 96)
		bytes[at++] = REX | (random_byte() & 0xf);
	if (random_byte() < 128)
		bytes[at] = escapes[random_byte() % sizeof(escapes)];
}

static bool is_r11(ZydisRegister reg)
{
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, reg) ==
	       ZYDIS_REGISTER_R11;
}

struct uses {
	bool r11;
	bool reads_rip;
	bool writes_rip;
};

static struct uses find_uses(const ZydisDecodedInstruction *decoded,
			     const ZydisDecodedOperand *operand)
{
	struct uses uses = {};

	for (int i = 0; i < decoded->operand_count; i++, operand++) {
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
			uses.r11 |= is_r11(operand->reg.value);
			uses.writes_rip |= operand->reg.value == ZYDIS_REGISTER_RIP &&
					   operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
		} else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			uses.r11 |= is_r11(operand->mem.base) || is_r11(operand->mem.index);
			uses.reads_rip |= operand->mem.base == ZYDIS_REGISTER_RIP;
		}
	}
	return uses;
}

/* Returns NULL, or what is wrong. */
static const char *find_fault(const struct insn *insn, const ZydisDecodedInstruction *decoded,
			      const ZydisDecodedOperand *operands)
{
	struct uses uses = find_uses(decoded, operands);

	if (insn->length != decoded->length)
		return "length";
	if (uses.r11 && !insn->may_use_r11 && insn->kind != INSN_SYSCALL)
		return "use of r11";
	if (uses.reads_rip != insn->is_rip_relative)
		return "RIP-relative operand";
	if (uses.reads_rip && insn->distance != decoded->raw.disp.value)
		return "displacement";
	if (uses.writes_rip != (insn->kind > INSN_POPF))
		return "kind";
	return NULL;
}

TEST(agrees_with_zydis)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	u8 bytes[2 * MAX_INSN_SIZE];
	int nr_compared = 0;
	ZydisDecoder zydis;

	ZydisDecoderInit(&zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	srandom(1);
	for (int i = 0; i < NR_TRIES; i++) {
		const char *fault;
		struct insn insn;

		make_bytes(bytes);
		insn_decode(&insn, bytes, MAX_INSN_SIZE);
		/* What is not translated, or is privileged, is left to the processor to refuse. */
		if (insn.kind >= INSN_TRAPS ||
		    !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&zydis, bytes, MAX_INSN_SIZE, &decoded,
							 operands)) ||
		    decoded.attributes & ZYDIS_ATTRIB_IS_PRIVILEGED ||
		    decoded.mnemonic == ZYDIS_MNEMONIC_RSM)
			continue;
		nr_compared++;
		fault = find_fault(&insn, &decoded, operands);
		EXPECT_EQ(NULL, fault)
		TH_LOG("%s: %016llx has another %s", ZydisMnemonicGetString(decoded.mnemonic),
		       get_unaligned_be64(bytes), fault);
	}
	EXPECT_LT(NR_TRIES / 3, nr_compared);
}

TEST_HARNESS_MAIN

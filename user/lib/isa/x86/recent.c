// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "lib/isa/x86/x86.h"

#define ESCAPE	     0x0f
#define ESCAPE_MAP_2 0x38
#define VEX3	     0xc4
#define EVEX	     0x62
#define REX	     0x40
#define REX2	     0xd5
#define PREFIX_F2    0xf2

#define REX2_MAP_1    BIT(7)
#define REX2_W	      BIT(3)
#define OPCODE_JMPABS 0xa1
#define JMPABS_LENGTH 11

/* The map of APX's versions of old integer instructions. */
#define MAP_PROMOTED 4

#define NONE ((struct recent_instruction){})

static bool is_among(u8 byte, const char *bytes)
{
	return byte && strchr(bytes, byte);
}

static size_t count_prefixes(const u8 *bytes, size_t size)
{
	size_t count = 0;

	while (count < size &&
	       is_among(bytes[count], "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3"))
		count++;
	return count;
}

struct recent_instruction x86_recent_branch(const u8 *bytes, size_t size)
{
	if (size >= 4 && !memcmp(bytes, "\xf3\x0f\x01\xca", 4))
		return (struct recent_instruction){ 4, BRANCH_FAR_RETURN, "eretu" };
	if (size >= 4 && !memcmp(bytes, "\xf2\x0f\x01\xca", 4))
		return (struct recent_instruction){ 4, BRANCH_FAR_RETURN, "erets" };
	if (size >= JMPABS_LENGTH && bytes[0] == REX2 && !(bytes[1] & (REX2_MAP_1 | REX2_W)) &&
	    bytes[2] == OPCODE_JMPABS)
		return (struct recent_instruction){ JMPABS_LENGTH, BRANCH_INDIRECT_JUMP, "jmpabs" };
	return NONE;
}

size_t x86_without_rex2(const u8 *bytes, size_t size, u8 plain[X86_REWRITE_SIZE], u8 *extra)
{
	/* The rows of opcodes, in maps 0 and 1, that take no REX2. */
	static const u16 reserved_rows[] = { BIT(4) | BIT(7) | BIT(0xa) | BIT(0xe),
					     BIT(3) | BIT(8) };
	size_t at = count_prefixes(bytes, size);
	const u8 *opcode = bytes + at + 2;
	bool in_map_1;
	u8 *end;

	size = min(size, (size_t)MAX_INSTRUCTION_SIZE);
	if (at + 2 >= size || bytes[at] != REX2)
		return 0;
	in_map_1 = bytes[at + 1] & REX2_MAP_1;
	if (reserved_rows[in_map_1] & BIT(*opcode >> 4) ||
	    (!in_map_1 && (*opcode == ESCAPE || count_prefixes(opcode, 1))))
		return 0;
	end = mempcpy(plain, bytes, at);
	*end++ = REX | (bytes[at + 1] & 0xf);
	if (in_map_1)
		*end++ = ESCAPE;
	*extra = !in_map_1;
	return (u8 *)mempcpy(end, opcode, bytes + size - opcode) - plain;
}

/* The bytes from a ModRM byte to the end of the displacement. Addresses have 32 or 64 bits. */
static size_t operand_length(const u8 *modrm)
{
	u8 mod = *modrm >> 6, base = *modrm & 7;
	bool has_sib = base == 4;

	if (mod == 3)
		return 1;
	if (has_sib)
		base = modrm[1] & 7;
	return 1 + has_sib + (mod == 1 ? 1 : mod == 2 || base == 5 ? 4 : 0);
}

/* @evex is the prefix. */
static size_t promoted_immediate_length(const u8 *evex)
{
	bool is_16_bit = (evex[2] & 0x83) == 1; /* W is clear, and pp stands for 66 */
	u8 opcode = evex[4], extension = evex[5] >> 3 & 7;

	if (is_among(opcode, "\x24\x2c\x6b\x80\x83\xc0\xc1") || (opcode == 0xf6 && extension < 2))
		return 1;
	if (is_among(opcode, "\x69\x81") || (opcode == 0xf7 && extension < 2))
		return is_16_bit ? 2 : 4;
	return 0;
}

/* Each such instruction has a ModRM byte, and its map says what immediate follows. */
static size_t vector_length(const u8 *prefix)
{
	size_t opcode = *prefix == EVEX ? 4 : 3;
	size_t length = opcode + 1 + operand_length(prefix + opcode + 1);
	u8 map = prefix[1] & (*prefix == EVEX ? 7 : 0x1f);

	switch (map) {
	case 1:
		/* Nothing has been added to VEX's first map, which stray bytes often resemble. */
		if (*prefix != EVEX)
			return 0;
		return length + is_among(prefix[opcode], "\x70\x71\x72\x73\xc2\xc4\xc5\xc6");
	case 2:
	case 5:
	case 6:
		return length;
	case 3:
		return length + 1;
	case MAP_PROMOTED:
		return *prefix == EVEX ? length + promoted_immediate_length(prefix) : 0;
	case 7:
		return length + 4;
	default:
		return 0;
	}
}

/* @at follows the prefixes, of which only the last of F2 and F3 counts here. */
static struct recent_instruction measure_legacy(const u8 *at, u8 repeat)
{
	static const struct {
		u8 repeat;
		u8 last;
		const char *name;
	} system[] = {
		{ 0, 0xc6, "wrmsrns" },
		{ 0xf2, 0xc6, "rdmsrlist" },
		{ 0xf3, 0xc6, "wrmsrlist" },
		{ 0, 0xc7, "pbndkb" },
	};

	if (at[0] != ESCAPE)
		return NONE;
	if (at[1] == ESCAPE_MAP_2)
		return (struct recent_instruction){ 3 + operand_length(at + 3),
						    .name = "(0f 38 instruction)" };
	if (at[1] == 0 && repeat == PREFIX_F2 && (at[2] >> 3 & 7) == 6)
		return (struct recent_instruction){ 2 + operand_length(at + 2), .name = "lkgs" };
	for (size_t i = 0; at[1] == 1 && i < ARRAY_SIZE(system); i++)
		if (repeat == system[i].repeat && at[2] == system[i].last)
			return (struct recent_instruction){ 3, .name = system[i].name };
	return NONE;
}

struct recent_instruction x86_recent_other(bool long_mode, const u8 *bytes, size_t size)
{
	/* With zeroes behind them, the bytes can be read without a check at each step. */
	u8 padded[2 * MAX_INSTRUCTION_SIZE] = {}, repeat = 0;
	struct recent_instruction found;
	size_t at;

	size = min(size, (size_t)MAX_INSTRUCTION_SIZE);
	memcpy(padded, bytes, size);
	at = count_prefixes(padded, size);
	for (size_t i = 0; i < at; i++)
		repeat = padded[i] >= PREFIX_F2 ? padded[i] : repeat;
	/* In 32-bit code, this prefix brings 16-bit addresses, which have another form. */
	if (!long_mode && memchr(padded, 0x67, at))
		return NONE;
	/* In 32-bit code these bytes may also be LES or BOUND, but Zydis has decoded those. */
	if (padded[at] == VEX3 || padded[at] == EVEX) {
		found = (struct recent_instruction){
			vector_length(padded + at),
			.name = padded[at] == EVEX ? "(evex instruction)" : "(vex instruction)",
		};
	} else {
		at += long_mode && (padded[at] & 0xf0) == REX;
		found = measure_legacy(padded + at, repeat);
	}
	if (!found.length || at + found.length > size)
		return NONE;
	found.length += at;
	return found;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The lengths of x86 instructions that Zydis does not know. */
#include "harness.h"

#include "lib/base/alloc.h"
#include "lib/isa/isa.h"

#define NOP 0x90

/* As llvm-mc 22 assembles them. */
static const struct {
	const char *hex;
	enum branch_kind kind;
} instructions[] = {
	{ "0f01c6", BRANCH_NONE },		   /* wrmsrns */
	{ "f20f01c6", BRANCH_NONE },		   /* rdmsrlist */
	{ "f30f01c6", BRANCH_NONE },		   /* wrmsrlist */
	{ "0f01c7", BRANCH_NONE },		   /* pbndkb */
	{ "f20f00f0", BRANCH_NONE },		   /* lkgs %ax */
	{ "f2410f00b44800010000", BRANCH_NONE },   /* lkgs 256(%r8,%rcx,2) */
	{ "c4e77bf6c034120000", BRANCH_NONE },	   /* rdmsr $4660, %rax */
	{ "f2440f38f8c8", BRANCH_NONE },	   /* urdmsr %rax, %r9 */
	{ "0f38fc03", BRANCH_NONE },		   /* aaddl %eax, (%rbx) */
	{ "480f388b442408", BRANCH_NONE },	   /* movrsq 8(%rsp), %rax */
	{ "c4e271e002", BRANCH_NONE },		   /* cmpoxadd %ecx, %eax, (%rdx) */
	{ "c4e2f9b4c1", BRANCH_NONE },		   /* {vex} vpmadd52luq %xmm1, %xmm0, %xmm0 */
	{ "c4e277501540000000", BRANCH_NONE },	   /* vpdpbssd 64(%rip), %ymm1, %ymm2 */
	{ "c4e27ab100", BRANCH_NONE },		   /* vbcstnebf162ps (%rax), %xmm0 */
	{ "c4e27fccc1", BRANCH_NONE },		   /* vsha512msg1 %xmm1, %ymm0 */
	{ "c4e369ded901", BRANCH_NONE },	   /* vsm3rnds2 $1, %xmm1, %xmm2, %xmm3 */
	{ "c4e26adad9", BRANCH_NONE },		   /* vsm4key4 %xmm1, %xmm2, %xmm3 */
	{ "c4e2735cda", BRANCH_NONE },		   /* tdpfp16ps %tmm1, %tmm2, %tmm3 */
	{ "62f37d4852c100", BRANCH_NONE },	   /* vminmaxps $0, %zmm1, %zmm0, %zmm0 */
	{ "62b9744858540500", BRANCH_NONE },	   /* vaddps (%r21,%r8), %zmm1, %zmm2 */
	{ "d55889c8", BRANCH_NONE },		   /* movq %r17, %r16 */
	{ "d519bf8877665544332211", BRANCH_NONE }, /* movabsq $1234605616436508552, %r31 */
	{ "66d531814485003412", BRANCH_NONE },	   /* addw $4660, (%r29,%r16,4) */
	{ "d598afc0", BRANCH_NONE },		   /* imulq %r16, %rax */
	{ "d50855", BRANCH_NONE },		   /* pushp %rbp */
	{ "62f46c18fff0", BRANCH_NONE },	   /* push2 %rax, %rdx */
	{ "62f4fc1801d1", BRANCH_NONE },	   /* addq %rdx, %rcx, %rax */
	{ "62f47d1881c13412", BRANCH_NONE },	   /* addw $4660, %cx, %ax */
	{ "62fcfc188184240004000078563412", BRANCH_NONE },  /* addq $305419896, 1024(%r20), %rax */
	{ "62f4fc18c1e103", BRANCH_NONE },		    /* shlq $3, %rcx, %rax */
	{ "62f4940483f801", BRANCH_NONE },		    /* ccmpeq {dfv=zf} $1, %rax */
	{ "62f40404f7c145230100", BRANCH_NONE },	    /* ctestel {dfv=} $74565, %ecx */
	{ "62f47c0cf7d9", BRANCH_NONE },		    /* {nf} negl %ecx */
	{ "d510ffd0", BRANCH_INDIRECT_CALL },		    /* callq *%r16 */
	{ "d511ff6008", BRANCH_INDIRECT_JUMP },		    /* jmpq *8(%r24) */
	{ "d500a10010000000000000", BRANCH_INDIRECT_JUMP }, /* jmpabs $0x1000 */
};

static size_t from_hex(const char *hex, u8 bytes[MAX_INSTRUCTION_SIZE])
{
	size_t size = 0;

	memset(bytes, NOP, MAX_INSTRUCTION_SIZE);
	for (; *hex; hex += 2)
		bytes[size++] = strtoul((char[]){ hex[0], hex[1], 0 }, NULL, 16);
	return size;
}

TEST(lengths_and_kinds)
{
	for (size_t i = 0; i < ARRAY_SIZE(instructions); i++) {
		u8 bytes[MAX_INSTRUCTION_SIZE];
		size_t size = from_hex(instructions[i].hex, bytes);
		struct instruction found = isa_decode(MODE_X86_64, bytes, sizeof(bytes), 0);

		EXPECT_TRUE(found.length == size && found.kind == instructions[i].kind)
		TH_LOG("%s: length %d, kind %d", instructions[i].hex, found.length, found.kind);
		EXPECT_EQ(BRANCH_INVALID, isa_decode(MODE_X86_64, bytes, size - 1, 0).kind);
	}
}

/* REX2 before a conditional branch, a map that does not exist, a dropped opcode, and a bad VEX. */
TEST(reserved_encodings_stay_invalid)
{
	static const char *const reserved[] = { "d5107400", "c4e47810c0", "06",
						"c5f074b389c85bc1" };
	u8 bytes[MAX_INSTRUCTION_SIZE];

	for (size_t i = 0; i < ARRAY_SIZE(reserved); i++) {
		from_hex(reserved[i], bytes);
		EXPECT_EQ(BRANCH_INVALID, isa_decode(MODE_X86_64, bytes, sizeof(bytes), 0).kind);
	}
}

TEST(random_bytes_are_not_overrun)
{
	static const u8 leaders[] = { 0x62, 0xc4, 0xc5, 0xd5, 0x0f, 0x38, 0x66, 0xf2 };
	int wrong = 0;

	srandom(1);
	for (int round = 0; round < 50000; round++) {
		size_t size = 1 + random() % (MAX_INSTRUCTION_SIZE + 2);
		__autofree u8 *bytes = xcalloc(size, 1);
		struct instruction found;

		for (size_t i = 0; i < size; i++)
			bytes[i] =
				random() % (i + 2) ? random() : leaders[random() % sizeof(leaders)];
		found = isa_decode(round % 4 ? MODE_X86_64 : MODE_X86_32, bytes, size, 0);
		wrong += found.length > size || (found.kind == BRANCH_INVALID) != !found.length;
	}
	EXPECT_EQ(0, wrong);
}

TEST_HARNESS_MAIN

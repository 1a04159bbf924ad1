// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The guest's trace hardware: CPUID against dumps of real parts, #GP against Intel's manual. */
#include "rig/pt/bench.h"

#include "kselftest_harness.h"

/* NOLINTBEGIN(bugprone-suspicious-semicolon): EXPECT ends in a loop with an optional body */

#define RUNNING 0x2105 /* TraceEn, OS, ToPA, BranchEn */

enum outcome {
	FINE = X86_ACCESS_DONE,
	GP = X86_ACCESS_FAULT,
};

static const struct {
	const char *part;
	u64 ctl_before;
	u64 msr;
	u64 value;
	enum outcome outcome;
} writes[] = {
	/* Registers that the part lacks. */
	{ "no-pt", 0, CTL, 0, GP },
	{ "no-pt", 0, STATUS, 0, GP },
	{ "no-pt", 0, BASE, 0, GP },
	{ "broadwell", 0, ADDR0_A, 0, GP },
	{ "broadwell", 0, CR3_MATCH, 0x1000, FINE },
	{ "skylake", 0, ADDR1_B, 0, FINE },
	{ "skylake", 0, 0x584, 0, GP },
	{ "skylake", 0, 0x587, 0, GP },

	/* While TraceEn is set. */
	{ "skylake", RUNNING, BASE, 0, GP },
	{ "skylake", RUNNING, MASK, 0x7f, GP },
	{ "skylake", RUNNING, STATUS, 0, GP },
	{ "skylake", RUNNING, CR3_MATCH, 0, GP },
	{ "skylake", RUNNING, ADDR0_A, 0, GP },
	{ "skylake", RUNNING, CTL, RUNNING, FINE },
	{ "skylake", RUNNING, CTL, RUNNING | 8, GP },
	{ "skylake", RUNNING, CTL, 0, FINE },
	{ "skylake", RUNNING - 1, CTL, RUNNING | 8, FINE },

	/* Fields with a list of legal values, whether or not their packet is enabled. */
	{ "skylake", 0, CTL, 9 << 14, FINE },
	{ "skylake", 0, CTL, 1 << 14, GP },
	{ "skylake", 0, CTL, 12 << 14, GP },
	{ "skylake", 0, CTL, 13 << 19, FINE },
	{ "skylake", 0, CTL, 14 << 19, GP },
	{ "goldmont", 0, CTL, 15 << 19, FINE },
	{ "hybrid", 0, CTL, 6 << 19, GP },
	{ "skylake", 0, CTL, 5 << 24, FINE },
	{ "skylake", 0, CTL, 6 << 24, GP },
	{ "skylake", 0, CTL, 0x21ULL << 32, FINE },
	{ "skylake", 0, CTL, 0x03ULL << 32, GP },
	{ "skylake", 0, CTL, 0x30ULL << 32, GP },

	/* What enabling needs. */
	{ "broadwell", 0, CTL, RUNNING, FINE },
	{ "broadwell", 0, CTL, 0x2005, GP },
	{ "broadwell", 0, CTL, 0x2004, FINE },
	{ "broadwell", 0, CTL, 0x0105, GP },
	{ "skylake", 0, CTL, 0x0005, FINE },

	/* Addresses. */
	{ "skylake", 0, ADDR0_A, 0x00007fffffffffff, FINE },
	{ "skylake", 0, ADDR0_A, 0x0000800000000000, GP },
	{ "skylake", 0, ADDR0_B, 0xffff800000000000, FINE },
	{ "skylake", 0, ADDR0_B, 0xffff7fffffffffff, GP },
};

/* The bits that can be written alone. */
static const struct {
	const char *part;
	u32 msr;
	u64 bits;
} writable[] = {
	{ "broadwell", CTL, 0x0000000000002d8c },    { "skylake", CTL, 0x0000003307782f8f },
	{ "goldmont", CTL, 0x0000003307782f8f },     { "hybrid", CTL, 0x0100003307383faf },
	{ "broadwell", STATUS, 0x0000000000000037 }, { "skylake", STATUS, 0x0001ffff00000037 },
	{ "hybrid", STATUS, 0x0001ffff000000f7 },    { "skylake", BASE, 0x000000ffffffff80 },
	{ "skylake", MASK, 0xffffffffffffffff },     { "skylake", CR3_MATCH, 0xffffffffffffffe0 },
};

static const struct {
	const char *part;
	int cpu;
	u32 subleaves, ebx, ecx, eax_1, ebx_1;
} leaf_14[] = {
	{ "broadwell", 0, 0, 0x01, 0x00000001, 0, 0 },
	{ "skylake", 0, 1, 0x0f, 0x00000007, 0x02490002, 0x003f3fff },
	{ "goldmont", 0, 1, 0x0f, 0x80000007, 0x02490002, 0x003fffff },
	{ "hybrid", 0, 1, 0x5f, 0x00000007, 0x02490002, 0x003f003f },
	{ "hybrid", 1, 1, 0x5f, 0x80000007, 0x02490002, 0x003f1fff },
	{ "no-pt", 0, 0, 0, 0, 0, 0 },
};

static struct x86_cpuid cpuid(u32 leaf, u32 subleaf)
{
	struct x86_cpuid answer = {};

	profile_cpuid(&bench.cpu, leaf, subleaf, &answer);
	return answer;
}

TEST(cpuid_matches_real_parts)
{
	for (size_t i = 0; i < ARRAY_SIZE(leaf_14); i++) {
		power_on(leaf_14[i].part, leaf_14[i].cpu);
		EXPECT_EQ(leaf_14[i].ebx ? 1 << 25 : 0, cpuid(7, 0).ebx);
		EXPECT_EQ(leaf_14[i].subleaves, cpuid(0x14, 0).eax);
		EXPECT_EQ(leaf_14[i].ebx, cpuid(0x14, 0).ebx);
		EXPECT_EQ(leaf_14[i].ecx, cpuid(0x14, 0).ecx);
		EXPECT_EQ(leaf_14[i].eax_1, cpuid(0x14, 1).eax);
		EXPECT_EQ(leaf_14[i].ebx_1, cpuid(0x14, 1).ebx);
	}
}

TEST(writes_fault_by_the_rules)
{
	for (size_t i = 0; i < ARRAY_SIZE(writes); i++) {
		struct registers before;
		enum outcome outcome;

		power_on(writes[i].part, 0);
		if (writes[i].ctl_before)
			wrmsr(CTL, writes[i].ctl_before);
		before = bench.cpu.registers;
		outcome = (int)registers_write(&bench.cpu, writes[i].msr, writes[i].value);
		EXPECT_EQ(writes[i].outcome, outcome)
		TH_LOG("%s: %#llx to MSR %#llx", writes[i].part, writes[i].value, writes[i].msr);
		EXPECT_EQ(outcome == GP, bench.cpu.incidents[INCIDENT_GP]);
		if (outcome == GP)
			EXPECT_EQ(0, memcmp(&before, &bench.cpu.registers, sizeof(before)));
	}
}

TEST(reserved_and_missing_bits_fault)
{
	for (size_t i = 0; i < ARRAY_SIZE(writable); i++) {
		u64 bits = 0;

		for (int bit = 0; bit < 64; bit++) {
			power_on(writable[i].part, 0);
			if (registers_write(&bench.cpu, writable[i].msr, BIT(bit)) ==
			    X86_ACCESS_DONE)
				bits |= BIT(bit);
		}
		EXPECT_EQ(writable[i].bits, bits)
		TH_LOG("%s: MSR %#x takes %#llx", writable[i].part, writable[i].msr, bits);
	}
}

TEST(reads_of_missing_registers_fault)
{
	u64 value;

	power_on("no-pt", 0);
	EXPECT_EQ(X86_ACCESS_FAULT, registers_read(&bench.cpu, CTL, &value));
	power_on("broadwell", 0);
	EXPECT_EQ(X86_ACCESS_FAULT, registers_read(&bench.cpu, ADDR0_A, &value));
}

TEST(some_bits_ignore_writes)
{
	power_on("skylake", 0);
	wrmsr(STATUS, 0x37);
	EXPECT_EQ(0x30, rdmsr(STATUS));
	wrmsr(MASK, 0);
	EXPECT_EQ(0x7f, rdmsr(MASK));
}

TEST(status_shows_the_enables)
{
	power_on("skylake", 0);
	enable(0x2008); /* user only, and this is the kernel */
	EXPECT_EQ(5, rdmsr(STATUS));
	disable();
	enable(0x2004);
	EXPECT_EQ(7, rdmsr(STATUS) & 7);
}

TEST(only_a_cold_reset_clears_everything)
{
	power_on("skylake", 0);
	wrmsr(BASE, 0x1000);
	enable(0x2004);
	registers_reset(&bench.cpu, false);
	EXPECT_EQ(0x2004, rdmsr(CTL));
	EXPECT_EQ(0x1000, rdmsr(BASE));
	registers_reset(&bench.cpu, true);
	EXPECT_EQ(0, rdmsr(CTL) | rdmsr(BASE));
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN

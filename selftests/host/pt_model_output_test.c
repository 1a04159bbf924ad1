// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The guest's trace hardware: where its bytes go and when, against Intel's manual. */
#include "rig/pt/bench.h"

#include "kselftest_harness.h"

/* NOLINTBEGIN(bugprone-suspicious-semicolon): EXPECT ends in a loop with an optional body */

#define SINGLE_RANGE 0x2004 /* OS, BranchEn */
#define TOPA	     0x2104

#define END	1
#define INT	4
#define STOP	0x10
#define SIZE_8K 0x40

#define ERROR	0x10
#define STOPPED 0x20

#define TABLE	 0x1000
#define REGION_A 0x10000
#define REGION_B 0x20000

#define AT(offset, index) ((u64)(offset) << 32 | (index) << 7 | 0x7f)

static void set_table(u64 table, u64 first, u64 second, u64 third)
{
	u64 entries[] = { first, second, third };

	bench_write(table, entries, sizeof(entries));
}

static void start_topa(const char *part, u64 first, u64 second, u64 third)
{
	power_on(part, 0);
	set_table(TABLE, first, second, third);
	wrmsr(BASE, TABLE);
	enable(TOPA);
}

/* At least that many bytes, in TIPs of three, and the odd PSB+. */
static void produce(int bytes)
{
	for (; bytes > 0; bytes -= 3)
		branch(X86_INDIRECT_JUMP, 0x1111);
}

static bool is_written(u64 address)
{
	u64 word;

	bench_read(address, &word, sizeof(word));
	return word;
}

static const struct {
	const char *part;
	u64 ctl, base, mask;
	u64 entries[3];
	bool error;
} setups[] = {
	{ "skylake", SINGLE_RANGE, REGION_A, 0xfff, {}, false },
	{ "skylake", SINGLE_RANGE, REGION_A + 0x80, AT(0x7f, 0), {}, false },
	{ "skylake", SINGLE_RANGE, REGION_A, 0xeff, {}, true },
	{ "skylake", SINGLE_RANGE, REGION_A + 0x800, 0xfff, {}, true },
	{ "skylake", SINGLE_RANGE, REGION_A, AT(0x80, 0), {}, true },

	{ "skylake", TOPA, TABLE, 0, { REGION_A, REGION_B | SIZE_8K, TABLE | END }, false },
	{ "skylake", TOPA, TABLE, AT(0xfff, 0), { REGION_A, TABLE | END }, false },
	{ "skylake", TOPA, TABLE, AT(0x1000, 0), { REGION_A, TABLE | END }, true },
	{ "skylake", TOPA, TABLE + 0x80, 0, { REGION_A, TABLE | END }, true },
	{ "skylake", TOPA, TABLE, 0, { 0x11000 | SIZE_8K, TABLE | END }, true },
	{ "skylake", TOPA, TABLE, 0, { REGION_A | 0x002, TABLE | END }, true },
	{ "skylake", TOPA, TABLE, 0, { REGION_A | 0x008, TABLE | END }, true },
	{ "skylake", TOPA, TABLE, 0, { REGION_A | 0x020, TABLE | END }, true },
	{ "skylake", TOPA, TABLE, 0, { REGION_A | 0x400, TABLE | END }, true },
	{ "skylake", TOPA, TABLE, 0, { REGION_A | 0x800, TABLE | END }, true },
	{ "skylake", TOPA, TABLE, 0, { REGION_A | BIT(40), TABLE | END }, true },
	{ "skylake", TOPA, TABLE, 0, { REGION_A, TABLE | END | INT }, true },
	{ "skylake", TOPA, TABLE, 0, { REGION_A, TABLE | END | STOP }, true },
	{ "skylake", TOPA, TABLE, 0, { TABLE | END }, true },

	{ "broadwell", TOPA, TABLE, 0, { REGION_A, TABLE | END }, false },
	{ "broadwell", TOPA, TABLE, 0, { REGION_A, REGION_B, TABLE | END }, true },
	{ "broadwell", TOPA, TABLE, 0, { REGION_A, 0x2000 | END }, true },
};

TEST(bad_output_sets_error_without_a_fault)
{
	for (size_t i = 0; i < ARRAY_SIZE(setups); i++) {
		power_on(setups[i].part, 0);
		bench_write(setups[i].base, setups[i].entries, sizeof(setups[i].entries));
		wrmsr(BASE, setups[i].base);
		wrmsr(MASK, setups[i].mask);
		enable(setups[i].ctl);
		/* Not at once: only when bytes are due. */
		EXPECT_EQ(0, rdmsr(STATUS) & ERROR);
		produce(20000);
		/* Error clears TriggerEn, and leaves TraceEn. */
		EXPECT_EQ(setups[i].error ? ERROR : 4, rdmsr(STATUS) & 0x34)
		TH_LOG("setup %zu", i);
		EXPECT_EQ(1, rdmsr(CTL) & 1);
		EXPECT_EQ(setups[i].error, bench.cpu.incidents[INCIDENT_ERROR]);
	}
}

TEST(pointers_and_bytes_lag_until_disable_and_fence)
{
	u64 end;

	start_topa("skylake", REGION_A, REGION_B, TABLE | END);
	EXPECT_FALSE(is_written(REGION_A));
	produce(5000);
	EXPECT_TRUE(is_written(REGION_B));
	EXPECT_EQ(AT(0, 0), rdmsr(MASK));

	wrmsr(CTL, TOPA);
	EXPECT_EQ(AT(0, 1), (u32)rdmsr(MASK));
	end = REGION_B + (rdmsr(MASK) >> 32);
	EXPECT_FALSE(is_written(end - 8));
	fence();
	EXPECT_EQ(0x01, bench.memory[end - 1]); /* TIP.PGD */
	EXPECT_FALSE(is_written(end));
}

TEST(unfenced_bytes_arrive_in_the_end)
{
	start_topa("skylake", REGION_A, TABLE | END, 0);
	wrmsr(CTL, TOPA);
	deliver(false, 0x9000);
	EXPECT_TRUE(is_written(REGION_A));
	EXPECT_FALSE(bench.state.watched);
}

TEST(table_edits_count_only_from_the_next_enable)
{
	start_topa("skylake", REGION_A, TABLE | END, 0);
	set_table(TABLE, REGION_B, TABLE | END, 0);
	produce(10000);
	disable();
	EXPECT_FALSE(is_written(REGION_B));
	enable(TOPA);
	produce(5000);
	EXPECT_TRUE(is_written(REGION_B));
}

TEST(base_follows_end_to_another_table)
{
	power_on("skylake", 0);
	set_table(TABLE, REGION_A, 0x2000 | END, 0);
	set_table(0x2000, REGION_B, TABLE | END, 0);
	wrmsr(BASE, TABLE);
	enable(TOPA);
	produce(5000);
	disable();
	EXPECT_EQ(0x2000, rdmsr(BASE));
	EXPECT_EQ(AT(0, 0), (u32)rdmsr(MASK));
}

TEST(single_range_wraps_in_silence)
{
	power_on("skylake", 0);
	wrmsr(BASE, REGION_A);
	wrmsr(MASK, 0xff);
	enable(SINGLE_RANGE);
	produce(300);
	disable();
	/* PSB, CBR, PIP and PSBEND; MODE and TIP.PGE; the TIPs; FUP and TIP.PGD. */
	EXPECT_EQ((30 + 5 + 300 + 4 - 256ULL) << 32 | 0xff, rdmsr(MASK));
	EXPECT_FALSE(is_written(REGION_A + 256));
	EXPECT_EQ(0, bench.pmis);
}

TEST(stop_is_sticky_and_leaves_the_offset_at_the_end)
{
	start_topa("skylake", REGION_A | STOP | INT, REGION_B, TABLE | END);
	produce(6000);
	EXPECT_EQ(STOPPED, rdmsr(STATUS));
	EXPECT_EQ(1, bench.pmis);
	EXPECT_EQ(X86_ACCESS_FAULT, registers_write(&bench.cpu, STATUS, 0));
	disable();
	EXPECT_EQ(AT(4096, 0), rdmsr(MASK));

	enable(TOPA);
	produce(1000);
	disable();
	EXPECT_EQ(STOPPED, rdmsr(STATUS) & 0x30);
	EXPECT_FALSE(is_written(REGION_B));

	/* Clearing Stopped without moving on. */
	wrmsr(STATUS, 0);
	enable(TOPA);
	disable();
	EXPECT_EQ(ERROR, rdmsr(STATUS) & 0x30);
}

static void produce_until_written(u64 address)
{
	while (!is_written(address))
		produce(1);
}

TEST(pmi_skids_into_the_next_region)
{
	start_topa("skylake", REGION_A | INT, REGION_B, TABLE | END);
	produce_until_written(REGION_B);
	produce(30);
	EXPECT_EQ(0, bench.pmis);
	produce(200);
	EXPECT_EQ(1, bench.pmis);
	EXPECT_EQ(BIT(55), rdmsr(0x38e));
	wrmsr(0x390, BIT(55));
	EXPECT_EQ(0, rdmsr(0x38e));
}

TEST(pmi_can_come_after_disable)
{
	start_topa("skylake", REGION_A | INT, REGION_B, TABLE | END);
	produce_until_written(REGION_B);
	disable();
	EXPECT_EQ(0, bench.pmis);
	produce(200);
	EXPECT_EQ(1, bench.pmis);
}

TEST(pmi_can_be_preserved_for_the_next_enable)
{
	start_topa("hybrid", REGION_A | INT, REGION_B, TABLE | END);
	disable();
	enable(TOPA | BIT(56));
	produce_until_written(REGION_B);
	disable();
	produce(200);
	EXPECT_EQ(0, bench.pmis);
	EXPECT_EQ(0x80, rdmsr(STATUS) & 0x80);
	enable(TOPA | BIT(56));
	produce(200);
	EXPECT_EQ(1, bench.pmis);
}

TEST(single_entry_pmi_comes_before_the_region_is_full)
{
	start_topa("broadwell", REGION_A | INT | STOP, TABLE | END, 0);
	for (int i = 0; i < 2000 && !bench.pmis; i++)
		produce(1);
	disable();
	EXPECT_EQ(0, rdmsr(STATUS));
	EXPECT_GE(rdmsr(MASK) >> 32, 4096 - 512);
}

/* NOLINTEND(bugprone-suspicious-semicolon) */

TEST_HARNESS_MAIN

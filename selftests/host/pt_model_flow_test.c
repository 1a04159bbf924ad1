// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The guest's trace hardware: its packets, as libipt reads them, against Intel's manual. */
#include <intel-pt.h>

#include "rig/pt/bench.h"

#include "kselftest_harness.h"

#define CYC	  0x0002
#define OS	  0x0004
#define USER	  0x0008
#define PTW_FUP	  0x0020
#define CR3	  0x0080
#define MTC	  0x0200
#define TSC	  0x0400
#define NO_RETC	  0x0800
#define PTW	  0x1000
#define BRANCH	  0x2000
#define FILTER_0  (1ULL << 32)
#define STOP_AT_1 (2ULL << 36)

static u64 listed;

static void list_packet(FILE *out, const struct pt_packet *packet)
{
	static const char *const names[] = {
		[ppt_psb] = "psb",     [ppt_psbend] = "psbend", [ppt_cbr] = "cbr",
		[ppt_tip] = "tip",     [ppt_tip_pge] = "pge",	[ppt_tip_pgd] = "pgd",
		[ppt_fup] = "fup",     [ppt_tnt_8] = "tnt:",	[ppt_mode] = "mode",
		[ppt_pip] = "pip",     [ppt_tsc] = "tsc",	[ppt_tma] = "tma",
		[ppt_mtc] = "mtc",     [ppt_cyc] = "cyc",	[ppt_stop] = "stop",
		[ppt_ptw] = "ptwrite",
	};
	const typeof(packet->payload) *payload = &packet->payload;

	fprintf(out, " %s", names[packet->type]);
	switch (packet->type) {
	case ppt_tip:
	case ppt_tip_pge:
	case ppt_tip_pgd:
	case ppt_fup:
		if (payload->ip.ipc != pt_ipc_suppressed)
			fprintf(out, ":%lx", payload->ip.ip);
		break;
	case ppt_tnt_8:
		for (int bit = payload->tnt.bit_size - 1; bit >= 0; bit--)
			fputc(payload->tnt.payload >> bit & 1 ? 'T' : 'N', out);
		break;
	case ppt_mode:
		fputs(payload->mode.bits.exec.csl ? "64" :
		      payload->mode.bits.exec.csd ? "32" :
						    "16",
		      out);
		break;
	case ppt_pip:
		fprintf(out, ":%lx", payload->pip.cr3);
		break;
	case ppt_tsc:
		fprintf(out, ":%lu", payload->tsc.tsc);
		break;
	case ppt_tma:
		fprintf(out, ":%u+%u", payload->tma.ctc, payload->tma.fc);
		break;
	case ppt_mtc:
		fprintf(out, ":%u", payload->mtc.ctc);
		break;
	case ppt_cyc:
		fprintf(out, ":%lu", payload->cyc.value);
		break;
	case ppt_ptw:
		fprintf(out, "%d:%lx", pt_ptw_size(payload->ptw.plc), payload->ptw.payload);
		break;
	default:
		break;
	}
}

/* Ends the trace and lists the packets that are new. */
static const char *packets(void)
{
	static char text[64 * KIB];
	struct pt_config config = { .size = sizeof(config), .begin = bench.memory + listed };
	FILE *out = fmemopen(text, sizeof(text), "w");
	struct pt_packet_decoder *decoder;
	struct pt_packet packet;

	disable();
	listed = rdmsr(MASK) >> 32;
	config.end = bench.memory + listed;
	decoder = pt_pkt_alloc_decoder(&config);
	pt_pkt_sync_set(decoder, 0);
	while (pt_pkt_next(decoder, &packet, sizeof(packet)) > 0)
		list_packet(out, &packet);
	pt_pkt_free_decoder(decoder);
	fclose(out);
	return text + 1;
}

/* Range 0 is 0x1000 to 0x1fff, range 1 is 0x1800 to 0x2fff. */
static void start_on(const char *part, u64 ctl)
{
	power_on(part, 0);
	listed = 0;
	bench.tsc = 1000042;
	wrmsr(MASK, 0xffff);
	wrmsr(CR3_MATCH, 0x5000);
	wrmsr(ADDR0_A, 0x1000);
	wrmsr(ADDR0_B, 0x1fff);
	wrmsr(ADDR1_A, 0x1800);
	wrmsr(ADDR1_B, 0x2fff);
	enable(ctl);
}

static void start(u64 ctl)
{
	start_on("skylake", ctl | BRANCH);
}

static void change_ring(enum x86_branch_kind kind, u8 cpl, u64 target)
{
	bench.state.cpl = cpl;
	branch(kind, target);
}

static void write_cr3(u64 cr3)
{
	bench.state.cr3 = cr3;
	run(X86_NOT_BRANCH, X86_WRITES_CR3, bench.state.ip + 2);
}

static int count(const char *text, const char *word)
{
	int found = 0;

	for (; (text = strstr(text, word)); text++)
		found++;
	return found;
}

#define KERNEL_START "psb cbr pip:5000 psbend mode64 pge:1000 "

#define EXPECT_PACKETS(text) EXPECT_STREQ(text, packets())

TEST(enabling_gives_a_psb_only_when_the_byte_count_is_zero)
{
	start(OS | TSC);
	EXPECT_PACKETS("psb tsc:1000042 cbr pip:5000 psbend mode64 pge:1000 fup:1000 pgd");
	enable(OS | TSC | BRANCH);
	EXPECT_PACKETS("tsc:1000042 cbr mode64 pge:1000 fup:1000 pgd");
	wrmsr(STATUS, 0);
	enable(USER | BRANCH);
	EXPECT_PACKETS("psb cbr psbend");
}

TEST(indirect_tips_are_deferred_and_returns_are_not)
{
	start(OS);
	branch(X86_CONDITIONAL, 0x1100);
	branch(X86_INDIRECT_JUMP, 0x1200);
	branch(X86_CONDITIONAL, 0x1202);
	branch(X86_RETURN, 0x1300);
	branch(X86_CONDITIONAL, 0x1300);
	EXPECT_PACKETS(KERNEL_START "tnt:TN tip:1200 tip:1300 tnt:T fup:1300 pgd");
}

TEST(returns_compress_only_to_their_calls)
{
	start(OS);
	branch(X86_CALL, 0x1100);
	branch(X86_CALL, 0x1102); /* displacement 0 */
	branch(X86_CALL, 0x1200);
	branch(X86_RETURN, 0x1300); /* as in a retpoline */
	branch(X86_RETURN, 0x1002);
	EXPECT_PACKETS(KERNEL_START "tip:1300 tnt:T fup:1002 pgd");
}

TEST(return_compression_can_be_off)
{
	start(OS | NO_RETC);
	branch(X86_CALL, 0x1100);
	branch(X86_RETURN, 0x1002);
	EXPECT_PACKETS(KERNEL_START "tip:1002 fup:1002 pgd");
}

TEST(a_filtered_ring_disables_without_an_ip)
{
	start(USER);
	change_ring(X86_FAR, 3, 0x4000);
	branch(X86_CALL, 0x4100);
	change_ring(X86_SYSCALL, 0, 0x1000);
	change_ring(X86_FAR, 3, 0x4102);
	branch(X86_RETURN, 0x4002);
	deliver(false, 0x1000);
	EXPECT_PACKETS("psb cbr psbend mode64 pge:4000 pgd mode64 pge:4102 tip:4002 fup:4002 pgd");
}

TEST(a_faulting_branch_and_rep_leave_no_packets)
{
	start(OS);
	branch(X86_REPEATED_STRING, 0x1000);
	branch(X86_REPEATED_STRING, 0x1002);
	flow_instruction(&bench.cpu, (struct instruction){ .length = 2, .kind = X86_RETURN });
	deliver(true, 0x9000);
	EXPECT_PACKETS(KERNEL_START "fup:1002 tip:9000 fup:9000 pgd");
}

TEST(cr3_filter_ignores_the_pcid)
{
	start(OS | CR3);
	write_cr3(0x5001);
	write_cr3(0x6001);
	write_cr3(0x5002);
	EXPECT_PACKETS(KERNEL_START "pip:5000 pgd pip:5000 mode64 pge:1006 fup:1006 pgd");
}

TEST(leaving_a_range)
{
	start(OS | FILTER_0);
	branch(X86_JUMP, 0x2000);
	branch(X86_JUMP, 0x1fff);
	branch(X86_CONDITIONAL, 0x0fff);
	branch(X86_JUMP, 0x1000);
	deliver(false, 0x9000);
	branch(X86_FAR, 0x1ffe);
	branch(X86_CALL, 0x1100);
	branch(X86_RETURN, 0x2000);
	EXPECT_PACKETS(KERNEL_START
		       "pgd:2000 mode64 pge:1fff pgd mode64 pge:1000 fup:1000 pgd:9000 "
		       "mode64 pge:1ffe pgd");
}

TEST(trace_stop_wins_over_a_filter)
{
	start(OS | FILTER_0 | STOP_AT_1);
	branch(X86_CALL, 0x1800);
	EXPECT_EQ(0x20, rdmsr(STATUS));
	branch(X86_INDIRECT_JUMP, 0x1000);
	EXPECT_PACKETS(KERNEL_START "pgd:1800 stop");
}

TEST(smm_is_not_traced)
{
	struct x86_state before;

	start(OS);
	before = bench.state;
	bench.state.in_smm = true;
	flow_event(&bench.cpu, false, &before, &bench.state);
	branch(X86_INDIRECT_JUMP, 0x8000);
	bench.state.in_smm = false;
	branch(X86_NOT_BRANCH, 0x1000);
	EXPECT_PACKETS(KERNEL_START "fup:1000 pgd mode64 pge:1000 fup:1000 pgd");
}

TEST(mode_precedes_the_tip_and_atoms_add_the_segment_base)
{
	start_on("goldmont", OS | BRANCH);
	bench.state.code_bits = 32;
	bench.state.cs_base = 0x4000;
	branch(X86_FAR, 0x10);
	EXPECT_PACKETS(KERNEL_START "mode32 tip:4010 fup:4010 pgd");
}

TEST(ptwrite_needs_context_but_not_branch_en)
{
	start(OS);
	EXPECT_FALSE(flow_ptwrite(&bench.cpu, 1, 4));
	start_on("hybrid", OS | PTW | PTW_FUP);
	flow_ptwrite(&bench.cpu, 0xab, 4);
	flow_ptwrite(&bench.cpu, 0xcd, 8);
	change_ring(X86_FAR, 3, 0x4000);
	flow_ptwrite(&bench.cpu, 0xef, 4);
	EXPECT_PACKETS("psb cbr pip:5000 psbend ptwrite4:ab fup:1000 ptwrite8:cd fup:1000");
}

/* The crystal ticks every 100 TSC ticks, and MTCFreq 3 counts every eighth of those. */
TEST(time_runs_on_mtc_and_cyc_and_pauses_in_sleep)
{
	start(OS | TSC | MTC | CYC | 3 << 14);
	bench.tsc = 1000100;
	branch(X86_INDIRECT_JUMP, 0x1100);
	bench.tsc = 1000810;
	branch(X86_INDIRECT_JUMP, 0x1200);
	flow_instruction(&bench.cpu, (struct instruction){ .length = 1, .effect = X86_HALTS });
	bench.tsc = 1005007;
	bench.state.ip++;
	deliver(false, 0x9000);
	EXPECT_PACKETS("psb tsc:1000042 tma:10000+42 cbr pip:5000 psbend mode64 pge:1000 "
		       "cyc:58 tip:1100 cyc:700 mtc:227 cyc:10 tip:1200 "
		       "tsc:1005007 tma:10050+7 cbr fup:1201 tip:9000 fup:9000 pgd");
}

TEST(timing_and_psbs_flow_while_filtered_out)
{
	const char *text;

	start(USER | TSC | MTC | 1 << 24);
	/* Two bytes each, and a PSB+ every 4 KiB. */
	for (int i = 0; i < 5000; i++) {
		bench.tsc += 100;
		branch(X86_FAR, 0x1000);
	}
	text = packets();
	EXPECT_EQ(5000, count(text, "mtc"));
	EXPECT_EQ(3, count(text, "psbend"));
	EXPECT_EQ(3, count(text, "tsc"));
	EXPECT_EQ(0, count(text, "fup"));
}

TEST(a_stalled_host_drops_mtcs_but_never_loses_count)
{
	start(USER | TSC | MTC);
	bench.tsc += 200 * 100;
	EXPECT_PACKETS("psb tsc:1000042 tma:10000+42 cbr psbend mtc:76 mtc:136 mtc:196 mtc:216");
}

TEST_HARNESS_MAIN

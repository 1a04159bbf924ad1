// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <string.h>

#include "record/emulator/pt-encoder.h"

/* Opcodes as little-endian numbers. */
enum {
	TIP_PGD = 0x01,
	TIP = 0x0d,
	TIP_PGE = 0x11,
	TSC = 0x19,
	FUP = 0x1d,
	MTC = 0x59,
	MODE = 0x99,
	CBR = 0x0302,
	PTW = 0x1202,
	PWRE = 0x2202,
	PSBEND = 0x2302,
	PIP = 0x4302,
	EXSTOP = 0x6202,
	TMA = 0x7302,
	TRACE_STOP = 0x8302,
	PWRX = 0xa202,
};

#define PSB_HALF	   0x8202820282028202ULL
#define WOKEN_BY_INTERRUPT 0x100

/* MTC's eight bits would wrap in a long pause, so a full timestamp is sent, as after a sleep. */
#define MAX_DROPPED_MTCS 64

static void put(struct pt_encoder *encoder, u64 value, u32 size)
{
	for (u32 i = 0; i < size; i++)
		encoder->out[encoder->length + i] = value >> 8 * i;
	encoder->length += size;
	encoder->since_psb += size;
}

static u64 mtc_period(const struct pt_encoder *encoder)
{
	return (u64)encoder->config.tsc_per_crystal << encoder->config.mtc_freq;
}

static void schedule_mtc(struct pt_encoder *encoder)
{
	u64 period = mtc_period(encoder);

	encoder->next_mtc = encoder->config.mtc ? (encoder->now / period + 1) * period : U64_MAX;
}

void pt_encoder_init(struct pt_encoder *encoder, const struct pt_encoder_config *config, u64 tsc)
{
	memset(encoder, 0, offsetof(struct pt_encoder, out));
	encoder->config = *config;
	encoder->now = tsc;
	encoder->last_cyc = tsc;
	encoder->tnt = 1;
	schedule_mtc(encoder);
}

static void put_cyc(struct pt_encoder *encoder, u64 time)
{
	u64 cycles = time - encoder->last_cyc;

	if (!encoder->config.cyc || time <= encoder->last_cyc ||
	    cycles < BIT(encoder->config.cyc_thresh) / 2)
		return;
	encoder->last_cyc = time;
	put(encoder, (cycles & 0x1f) << 3 | (cycles > 0x1f) << 2 | 3, 1);
	for (cycles >>= 5; cycles; cycles >>= 7)
		put(encoder, (cycles & 0x7f) << 1 | (cycles > 0x7f), 1);
}

static void put_ip(struct pt_encoder *encoder, u8 opcode, u64 ip)
{
	static const u8 sizes[] = { [1] = 2, [2] = 4, [3] = 6, [6] = 8 };
	bool fits_48_bits = (u64)((s64)(ip << 16) >> 16) == ip;
	u64 changed = ip ^ encoder->last_ip;
	u8 form = !(changed >> 16) ? 1 : !(changed >> 32) ? 2 : fits_48_bits ? 3 : 6;

	put(encoder, form << 5 | opcode, 1);
	put(encoder, ip, sizes[form]);
	encoder->last_ip = ip;
}

void pt_encode_flush(struct pt_encoder *encoder)
{
	if (encoder->tnt == 1)
		return;
	put_cyc(encoder, encoder->tnt_time);
	put(encoder, encoder->tnt << 1, 1);
	encoder->tnt = 1;
	for (u32 i = 0; i < encoder->nr_deferred; i++) {
		put_cyc(encoder, encoder->deferred[i].time);
		put_ip(encoder, TIP, encoder->deferred[i].ip);
	}
	encoder->nr_deferred = 0;
}

/* Flushes the pending packets and sends a CYC, if one is due, for the next packet. */
static void begin_packet(struct pt_encoder *encoder)
{
	pt_encode_flush(encoder);
	put_cyc(encoder, encoder->now);
}

void pt_encode_timestamp(struct pt_encoder *encoder)
{
	const struct pt_encoder_config *config = &encoder->config;

	begin_packet(encoder);
	if (config->tsc) {
		put(encoder, encoder->now << 8 | TSC, 8);
		if (config->mtc) {
			put(encoder, TMA, 2);
			put(encoder, encoder->now / config->tsc_per_crystal & 0xffff, 3);
			put(encoder, encoder->now % config->tsc_per_crystal, 2);
		}
	}
	put(encoder, config->core_ratio << 16 | CBR, 4);
	schedule_mtc(encoder);
}

void pt_encode_mtc(struct pt_encoder *encoder)
{
	u64 period = mtc_period(encoder), ticks = encoder->now / period;

	if (encoder->now - encoder->next_mtc >= MAX_DROPPED_MTCS * period) {
		pt_encode_timestamp(encoder);
		return;
	}
	pt_encode_flush(encoder);
	put_cyc(encoder, ticks * period);
	put(encoder, ticks << 8 | MTC, 2);
	schedule_mtc(encoder);
}

void pt_encode_wake(struct pt_encoder *encoder, u64 tsc)
{
	pt_encode_flush(encoder);
	encoder->now = tsc;
	encoder->last_cyc = tsc;
	pt_encode_timestamp(encoder);
}

void pt_encode_psb(struct pt_encoder *encoder, const struct pt_cpu_status *status)
{
	pt_encode_flush(encoder);
	encoder->since_psb = 0;
	encoder->last_ip = 0;
	encoder->return_depth = 0;
	put(encoder, PSB_HALF, 8);
	put(encoder, PSB_HALF, 8);
	pt_encode_timestamp(encoder);
	if (status->send_cr3)
		pt_encode_cr3(encoder, status->cr3);
	if (status->enabled) {
		pt_encode_width(encoder, status->width);
		put_ip(encoder, FUP, status->ip);
	}
	put(encoder, PSBEND, 2);
}

void pt_encode_tip(struct pt_encoder *encoder, u64 target)
{
	begin_packet(encoder);
	put_ip(encoder, TIP, target);
}

void pt_encode_indirect(struct pt_encoder *encoder, u64 target)
{
	if (!encoder->config.defer_tips || encoder->tnt == 1 ||
	    encoder->nr_deferred == PT_MAX_DEFERRED_TIPS) {
		pt_encode_tip(encoder, target);
		return;
	}
	encoder->deferred[encoder->nr_deferred].ip = target;
	encoder->deferred[encoder->nr_deferred++].time = encoder->now;
}

void pt_encode_return(struct pt_encoder *encoder, u64 target)
{
	bool compressed = pt_return_compressible(encoder, target);

	if (encoder->return_depth) {
		encoder->return_depth--;
		encoder->return_top--;
	}
	if (compressed)
		pt_encode_conditional(encoder, true);
	else
		pt_encode_tip(encoder, target);
}

void pt_encode_fup(struct pt_encoder *encoder, u64 ip)
{
	pt_encode_flush(encoder);
	put_ip(encoder, FUP, ip);
}

void pt_encode_width(struct pt_encoder *encoder, enum pt_code_width width)
{
	begin_packet(encoder);
	put(encoder, width << 8 | MODE, 2);
}

void pt_encode_enable(struct pt_encoder *encoder, u64 ip, enum pt_code_width width)
{
	pt_encode_width(encoder, width);
	put_ip(encoder, TIP_PGE, ip);
	encoder->return_depth = 0;
}

void pt_encode_disable(struct pt_encoder *encoder)
{
	begin_packet(encoder);
	put(encoder, TIP_PGD, 1);
}

void pt_encode_disable_to(struct pt_encoder *encoder, u64 target)
{
	begin_packet(encoder);
	put_ip(encoder, TIP_PGD, target);
}

void pt_encode_cr3(struct pt_encoder *encoder, u64 cr3)
{
	begin_packet(encoder);
	put(encoder, PIP, 2);
	/* Bits 51:12 of CR3, above the bit that marks a VMX guest. */
	put(encoder, (cr3 & 0xffffffffff000ULL) >> 4, 6);
}

void pt_encode_trace_stop(struct pt_encoder *encoder)
{
	pt_encode_flush(encoder);
	put(encoder, TRACE_STOP, 2);
}

void pt_encode_ptwrite(struct pt_encoder *encoder, u64 value, u32 size, bool with_fup)
{
	begin_packet(encoder);
	put(encoder, with_fup << 15 | (size == 8) << 13 | PTW, 2);
	put(encoder, value, size);
}

void pt_encode_power_entry(struct pt_encoder *encoder, bool with_fup)
{
	begin_packet(encoder);
	put(encoder, PWRE, 4);
	put(encoder, with_fup << 15 | EXSTOP, 2);
}

void pt_encode_power_exit(struct pt_encoder *encoder)
{
	pt_encode_flush(encoder);
	put(encoder, WOKEN_BY_INTERRUPT << 16 | PWRX, 7);
}

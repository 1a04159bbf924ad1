/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Turns what a CPU does into Intel PT packets, for the emulator and the guest's model of the
 * hardware. It shares nothing with the decoder: a shared mistake would cancel out.
 *
 * Packets collect in @out; the caller consumes them and reduces @length, at the latest when
 * pt_encoder_full().
 */
#ifndef SPT_RECORD_EMULATOR_PT_ENCODER_H
#define SPT_RECORD_EMULATOR_PT_ENCODER_H

#include "lib/base/util.h"

#define PT_ENCODER_CAPACITY   (64 * KIB)
#define PT_ENCODER_SLACK      KIB /* more than the packets of any one instruction or event */
#define PT_RETURN_STACK_DEPTH 64
#define PT_MAX_DEFERRED_TIPS  4
#define PT_SHORT_TNT_BITS     6

/* The values are MODE.Exec's payload. */
enum pt_code_width {
	PT_CODE_16,
	PT_CODE_64,
	PT_CODE_32,
};

struct pt_encoder_config {
	bool tsc;
	bool mtc;
	bool cyc;
	bool compress_returns;
	bool defer_tips;
	u8 mtc_freq;
	u8 cyc_thresh;
	u8 psb_freq;
	u8 core_ratio; /* for CBR; the core runs at the TSC's rate */
	u32 tsc_per_crystal;
};

/* What a PSB+ restates. */
struct pt_cpu_status {
	bool enabled; /* PacketEn: @ip, the next instruction, and @width are sent */
	bool send_cr3;
	enum pt_code_width width;
	u64 ip;
	u64 cr3;
};

struct pt_encoder {
	struct pt_encoder_config config;
	u64 now;      /* TSC */
	u64 next_mtc; /* TSC at which the next MTC is due */
	u64 last_cyc; /* TSC up to which CYC packets have counted */
	u64 last_ip;
	u64 since_psb; /* bytes */
	u32 tnt;       /* pending bits under a stop bit */
	u64 tnt_time;  /* when the first of them was added */
	u32 nr_deferred;
	struct {
		u64 ip;
		u64 time;
	} deferred[PT_MAX_DEFERRED_TIPS];
	u32 return_top;
	u32 return_depth;
	u64 returns[PT_RETURN_STACK_DEPTH];
	u32 length;
	u8 out[PT_ENCODER_CAPACITY + PT_ENCODER_SLACK];
};

/* Emits nothing: follow it with pt_encode_psb() or pt_encode_timestamp(). */
void pt_encoder_init(struct pt_encoder *encoder, const struct pt_encoder_config *config, u64 tsc);

/* Sends pending TNT bits and deferred TIPs. */
void pt_encode_flush(struct pt_encoder *encoder);
void pt_encode_psb(struct pt_encoder *encoder, const struct pt_cpu_status *status);
/* TSC, TMA and CBR, as at an enable or a wake-up. */
void pt_encode_timestamp(struct pt_encoder *encoder);
void pt_encode_mtc(struct pt_encoder *encoder);
/* In place of pt_encode_time() after a sleep, during which neither MTC nor CYC counted. */
void pt_encode_wake(struct pt_encoder *encoder, u64 tsc);

/* An indirect call is pt_encode_call(), then pt_encode_indirect(). */
void pt_encode_indirect(struct pt_encoder *encoder, u64 target);
void pt_encode_return(struct pt_encoder *encoder, u64 target);
/* A TIP that cannot be deferred: a far transfer, or the handler after pt_encode_fup(). */
void pt_encode_tip(struct pt_encoder *encoder, u64 target);
void pt_encode_fup(struct pt_encoder *encoder, u64 ip);
void pt_encode_enable(struct pt_encoder *encoder, u64 ip, enum pt_code_width width);
/* TIP.PGD, without and with the target. */
void pt_encode_disable(struct pt_encoder *encoder);
void pt_encode_disable_to(struct pt_encoder *encoder, u64 target);
void pt_encode_width(struct pt_encoder *encoder, enum pt_code_width width);
void pt_encode_cr3(struct pt_encoder *encoder, u64 cr3);
void pt_encode_trace_stop(struct pt_encoder *encoder);
/* @size is 4 or 8. With @with_fup, follow it with pt_encode_fup(). */
void pt_encode_ptwrite(struct pt_encoder *encoder, u64 value, u32 size, bool with_fup);
/* Entry sends PWRE for C1, then EXSTOP, with @with_fup as above. Exit sends PWRX. */
void pt_encode_power_entry(struct pt_encoder *encoder, bool with_fup);
void pt_encode_power_exit(struct pt_encoder *encoder);

static inline bool pt_encoder_full(const struct pt_encoder *encoder)
{
	return encoder->length >= PT_ENCODER_CAPACITY;
}

static inline bool pt_psb_due(const struct pt_encoder *encoder)
{
	return encoder->since_psb >= 2 * KIB << encoder->config.psb_freq;
}

/* Sets the time of the packets that follow. @tsc never decreases. */
static inline void pt_encode_time(struct pt_encoder *encoder, u64 tsc)
{
	encoder->now = tsc;
	if (unlikely(tsc >= encoder->next_mtc))
		pt_encode_mtc(encoder);
}

static inline void pt_encode_conditional(struct pt_encoder *encoder, bool taken)
{
	if (encoder->tnt == 1)
		encoder->tnt_time = encoder->now;
	encoder->tnt = encoder->tnt << 1 | taken;
	if (encoder->tnt >> PT_SHORT_TNT_BITS)
		pt_encode_flush(encoder);
}

/* For every near call but a direct one with displacement 0. */
static inline void pt_encode_call(struct pt_encoder *encoder, u64 return_address)
{
	encoder->returns[encoder->return_top++ % PT_RETURN_STACK_DEPTH] = return_address;
	encoder->return_depth += encoder->return_depth < PT_RETURN_STACK_DEPTH;
}

/* Whether pt_encode_return() would send a TNT bit. */
static inline bool pt_return_compressible(const struct pt_encoder *encoder, u64 target)
{
	return encoder->config.compress_returns && encoder->return_depth &&
	       encoder->returns[(encoder->return_top - 1) % PT_RETURN_STACK_DEPTH] == target;
}

#endif

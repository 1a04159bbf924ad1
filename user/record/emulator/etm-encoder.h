/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Makes the ETMv4 trace of one AArch64 core in user mode. It shares no code with the decoder, since
 * a shared mistake would cancel out.
 */
#ifndef SPT_RECORD_EMULATOR_ETM_ENCODER_H
#define SPT_RECORD_EMULATOR_ETM_ENCODER_H

#include "lib/base/util.h"

#define ETM_ENCODER_CAPACITY (64 * KIB)
#define ETM_ENCODER_SLACK    KIB /* more than the packets of any few calls */
#define ETM_ENCODER_RETURNS  15

/* The registers of such a trace unit, of version 4.4, the first to know signed returns. */
#define ETM_ENCODER_TRCIDR0 0x28000ea1
#define ETM_ENCODER_TRCIDR1 0x4100f443
#define ETM_ENCODER_TRCIDR2 0x488

enum etm_exception {
	ETM_SYSTEM_CALL = 2,
	ETM_IRQ = 14,
};

struct etm_encoder_config {
	bool timestamps;
	bool return_stack;
	u32 cycle_threshold; /* 0 without cycle counts */
	u32 context_id;	     /* 0 for none */
};

struct etm_encoder {
	struct etm_encoder_config config;
	u64 now; /* the owner keeps it; it counts cycles too */
	size_t bytes_since_sync;
	u64 last_timestamp;
	bool tracing;

	/* Private. */
	bool has_synced;
	bool time_is_whole; /* the next timestamp must be */
	u32 nr_atoms;
	u64 atoms; /* not sent yet; the oldest is lowest */
	u64 history[3];
	u32 nr_known; /* how many of those were sent since the last sync point */
	u32 nr_returns;
	u64 counted_until; /* the time of the last cycle count */
	u64 uncounted;	   /* cycles since then, while tracing is off */
	u64 returns[ETM_ENCODER_RETURNS];

	u32 length;
	u8 out[ETM_ENCODER_CAPACITY + ETM_ENCODER_SLACK];
};

void etm_encoder_init(struct etm_encoder *encoder, const struct etm_encoder_config *config);
u32 etm_encoder_trcconfigr(const struct etm_encoder_config *config);

/* Tracing begins at @ip. With @sync, or the first time, a sync point comes first. */
void etm_encode_start(struct etm_encoder *encoder, u64 ip, bool sync);
/* Right after a branch, which has led to @ip. */
void etm_encode_sync(struct etm_encoder *encoder, u64 ip);
/* A direct branch or an ISB. */
void etm_encode_atom(struct etm_encoder *encoder, bool taken);
void etm_encode_indirect(struct etm_encoder *encoder, u64 target, bool is_call);
/* After the atom of a call. */
void etm_encode_link(struct etm_encoder *encoder, u64 return_address);
/* Tracing stops, with @next still to be run. */
void etm_encode_exception(struct etm_encoder *encoder, enum etm_exception type, u64 next);
/* Both date the last branch. The second sends nothing below the threshold. */
void etm_encode_timestamp(struct etm_encoder *encoder);
void etm_encode_cycles(struct etm_encoder *encoder);

/* For the tests, which add packets that only other trace units send. */
void etm_encode_address(struct etm_encoder *encoder, u64 address, bool is_source);
void etm_encode_bytes(struct etm_encoder *encoder, const u8 *bytes, size_t size);
/* Sends the atoms that it holds. */
void etm_encoder_drain(struct etm_encoder *encoder);

static inline bool etm_encoder_full(const struct etm_encoder *encoder)
{
	return encoder->length >= ETM_ENCODER_CAPACITY;
}

#endif

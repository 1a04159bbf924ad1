/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* The packets of ETMv4's and ETE's instruction trace. */
#ifndef SPT_LIB_PROTOCOL_ETM_PACKET_H
#define SPT_LIB_PROTOCOL_ETM_PACKET_H

#include "lib/flow/protocol.h"

#define ETM_ASYNC_SIZE	 12
#define ETM_HISTORY_SIZE 3
#define ETM_MAX_ATOMS	 24

/* Headers. */
#define ETM_IGNORE_HEADER 0x70
#define ETM_MATCH_HEADER  0x90
#define ETM_SHORT_HEADER  0x95
#define ETM_32_BIT_HEADER 0x9a
#define ETM_64_BIT_HEADER 0x9d
#define ETM_FIRST_ATOM	  0xc0

enum etm_kind {
	ETM_PADDING,
	ETM_ASYNC,
	ETM_DISCARD,
	ETM_OVERFLOW,
	ETM_TRACE_INFO,
	ETM_TIMESTAMP,
	ETM_TRACE_ON,
	ETM_FUNCTION_RETURN,
	ETM_EXCEPTION,
	ETM_EXCEPTION_RETURN,
	ETM_INSTRUMENTATION,
	ETM_TRANSACTION_START,
	ETM_TRANSACTION_COMMIT,
	ETM_TRANSACTION_FAILURE,
	ETM_CYCLE_COUNT,
	ETM_COMMIT,
	ETM_CANCEL,
	ETM_MISPREDICT,
	ETM_IGNORE,
	ETM_EVENT,
	ETM_TIMESTAMP_MARKER,
	ETM_CONTEXT,
	ETM_ADDRESS,
	ETM_Q,
	ETM_SOURCE_ADDRESS,
	ETM_ATOM,
	NR_ETM_KINDS,
};

#define ETM_EXCEPTION_RESET 0

struct etm_context {
	u8 level;
	bool is_aarch64;
	bool is_secure;
	u32 vmid;
	u32 id;
};

/* Addresses, times and contexts are complete here, even if the packet sent only a part. */
struct etm_packet {
	size_t offset;
	u8 kind;
	u8 nr_atoms;
	bool has_address;
	bool has_context;
	bool has_count;
	bool mispredicts;
	bool is_branch_target; /* an exception's address is also where the last branch led */
	u32 atoms;	       /* 1 for taken; the oldest is highest */
	u32 count;	       /* of cycles, or of a Q packet's instructions */
	u32 elements;	       /* that it commits or cancels, or that are open at a Trace Info */
	u64 value;	       /* a time, an exception's type, events, or what the program wrote */
	u64 address;
	struct etm_context context;
};

struct etm_reader {
	const u8 *base;
	const u8 *at;
	const u8 *end; /* no packet reaches past this */
	const struct etm_settings *settings;
	/* A Trace Info packet resets these. */
	u64 history[ETM_HISTORY_SIZE]; /* the latest address first */
	u64 ticks;
	u32 cycle_threshold;
	struct etm_context context;
};

struct etm_atoms {
	u32 pattern; /* as in struct etm_packet */
	u32 count;
};

/* Indexed by header byte. Other packets have a count of 64, which ends etm_scan()'s inner loop. */
extern const struct etm_atoms etm_atom_packets[];
/* What etm_read_packet() says if the bytes end too soon. */
extern const char etm_cut_short[];

struct etm_reader etm_reader_for(struct span span);
/* Returns NULL, or why the bytes are no packet. There must be a byte left. */
const char *etm_read_packet(struct etm_reader *reader, struct etm_packet *packet);

static inline bool is_ete(const struct etm_settings *settings)
{
	return (settings->trcdevarch >> 12 & 0xf) >= 5;
}

/* A sync point is an A-Sync packet: eleven zeroes and 0x80, which nothing else can imitate. */
size_t etm_find_sync(struct span span);
/* The next sync point after the one that @span starts with. */
size_t etm_next_sync(struct span span);
/* The time of a timestamp that closely follows the sync point that @span starts with. */
bool etm_sync_time(struct span span, u64 *ticks);

/* What comes before the sync point that a span starts with, back to the last break. */
enum etm_past {
	ETM_PAST_BLANK,
	ETM_PAST_UNSYNCED, /* trace without a sync point */
	ETM_PAST_SYNCED,
};

enum etm_past etm_look_back(struct span span);

#endif

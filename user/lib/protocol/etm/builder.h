/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Builds a segment from the packets that remain after speculation has been resolved. */
#ifndef SPT_LIB_PROTOCOL_ETM_BUILDER_H
#define SPT_LIB_PROTOCOL_ETM_BUILDER_H

#include "lib/protocol/etm/packet.h"

/* Indexes of the protocol's clock_problems. */
enum etm_problem {
	ETM_TIME_BEHIND,
};

enum etm_state {
	ETM_STOPPED, /* tracing is off, or has not given its first address */
	ETM_RUNNING,
	ETM_IN_EXCEPTION, /* the exception's control event still waits for its target */
	ETM_LOST,	  /* a gap has been reported, and lasts up to the next address */
};

/* The packets seen since the last A-Sync, until the interval that it opens begins. */
struct etm_sync {
	size_t offset;
	bool has_async;
	bool has_info;
	bool has_context;
	bool has_time;
	/* These two are also cleared at each instruction. */
	bool has_address;
	bool has_trace_on;
};

struct etm_note {
	size_t offset;
	struct note note;
};

struct etm_builder {
	struct segment *segment;
	struct span span;
	size_t until;
	const struct etm_settings *settings;
	bool is_settled; /* it is running, and atoms and addresses may go straight to the segment */
	bool is_done;

	/* Private. */
	enum etm_past past;
	enum code_mode mode;
	enum etm_state state;
	size_t offset; /* of the current packet */
	struct etm_sync sync;
	struct owner usual;
	/* What has come since the last instruction. */
	bool has_address;
	u64 address;
	struct etm_packet exception;
	VEC(struct etm_note) notes;
	bool has_context;
	struct etm_context context;
	u8 level;      /* of the last instruction, plus 1; or 0 */
	u32 open_loss; /* the trace event of the gap that it is in, or 0 */
	u64 ticks;
	u32 uncounted_cycles; /* how far the last timestamp is ahead of the last cycle count */
	size_t last_dated;    /* 1 + the index of the interval's last timestamp that had a time */
};

void etm_builder_init(struct etm_builder *builder, struct span span, size_t until,
		      struct segment *segment);
void etm_build(struct etm_builder *builder, const struct etm_packet *packet);
/* The packets from @offset up to the next sync point are of no use. */
void etm_build_loss(struct etm_builder *builder, size_t offset, enum gap_cause cause,
		    const char *detail);
/* Ends the segment, unless a sync point has, and frees what the builder holds. */
void etm_builder_finish(struct etm_builder *builder);

/* Leaves room for any one call of etm_scan(). */
#define ETM_MAX_POSITION BIT(31)

void etm_parse(struct span span, size_t until, struct segment *segment);

/*
 * Takes the atoms and plain addresses that follow an atom in a running flow, and stops before any
 * other packet. It only saves time: the result is that of taking them one by one.
 */
void etm_scan(struct etm_reader *reader, struct segment *segment, bool ends_at_sync);

#endif

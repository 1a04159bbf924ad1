/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A trace unit may trace instructions speculatively, and later commit or cancel them. Uncommitted
 * packets are queued here. Commits and cancels count only the packets that stand for instructions,
 * which Arm calls "P0 elements".
 */
#ifndef SPT_LIB_PROTOCOL_ETM_SPECULATION_H
#define SPT_LIB_PROTOCOL_ETM_SPECULATION_H

#include "lib/protocol/etm/packet.h"

struct etm_speculation {
	const struct etm_settings *settings;
	/* Receives the committed packets, in order. Each has one atom at most. */
	void (*deliver)(struct etm_speculation *speculation, const struct etm_packet *packet);
	/* Private. */
	VEC(struct etm_packet) queue;
	size_t first;	   /* that is still in the queue */
	u32 depth;	   /* the P0 elements among them */
	bool has_resolved; /* a packet has committed or cancelled since the last sync point */
};

/* Fails if @packet undoes what has already been delivered. */
bool etm_speculate(struct etm_speculation *speculation, const struct etm_packet *packet);
/*
 * Whether elements are open although no packet has committed or cancelled any, as happens if
 * TRCIDR8 is set for a core that does not speculate. Sets @offset to that of the oldest.
 */
bool etm_is_stalled(const struct etm_speculation *speculation, size_t *offset);
/* Drops all uncommitted elements where the trace breaks off, but keeps times and sync points. */
void etm_abandon(struct etm_speculation *speculation);

#endif

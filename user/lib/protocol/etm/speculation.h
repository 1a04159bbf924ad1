/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * A trace unit may report what the core has only begun, and later commit or cancel it. What is open
 * waits here. Only the packets that stand for instructions, Arm's "P0 elements", are counted.
 */
#ifndef SPT_LIB_PROTOCOL_ETM_SPECULATION_H
#define SPT_LIB_PROTOCOL_ETM_SPECULATION_H

#include "lib/protocol/etm/packet.h"

struct etm_speculation {
	const struct etm_settings *settings;
	/* Receives the packets that hold, in order. Each has one atom at most. */
	void (*deliver)(struct etm_speculation *speculation, const struct etm_packet *packet);
	/* Private. */
	VEC(struct etm_packet) queue;
	size_t first; /* that is still in the queue */
	u32 depth;    /* the P0 elements among them */
};

void etm_speculate(struct etm_speculation *speculation, const struct etm_packet *packet);
/* Drops all that is open, where the trace breaks off. Times and sync points still hold. */
void etm_abandon(struct etm_speculation *speculation);

#endif

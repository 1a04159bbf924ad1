/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* A sync point is an A-Sync packet: eleven zeroes and 0x80, which nothing else can imitate. */
#ifndef SPT_LIB_PROTOCOL_ETM_SYNC_H
#define SPT_LIB_PROTOCOL_ETM_SYNC_H

#include "lib/protocol/etm/packet.h"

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

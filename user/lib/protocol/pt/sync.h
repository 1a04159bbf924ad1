/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_PT_SYNC_H
#define SPT_LIB_PROTOCOL_PT_SYNC_H

#include "lib/flow/protocol.h"

/* The offset of the first PSB in @span, or its end. */
size_t pt_find_sync(struct span span);
/* The same, after the PSB that @span starts with. */
size_t pt_next_sync(struct span span);

/* The time at a PSB. A damaged TSC is detected by comparing it with the sync points around it. */
struct tsc_range {
	u64 least;
	u64 most;
};

/* What a TSC can be in the interval that begins at the PSB at @sync. */
struct tsc_range pt_possible_times(const struct stream *stream, size_t sync);
/* For struct protocol. A sync point whose TSC is damaged has no time. */
bool pt_sync_time(struct span span, u64 *ticks);

static inline bool is_possible_time(struct tsc_range range, u64 ticks)
{
	return ticks >= range.least && ticks <= range.most;
}

#endif

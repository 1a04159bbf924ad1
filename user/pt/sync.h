/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_PT_SYNC_H
#define SPT_PT_SYNC_H

#include "flow/protocol.h"

/* The offset of the first PSB in @span, or its end. */
size_t pt_find_sync(struct span span);
/* The same, after the PSB that @span starts with. */
size_t pt_next_sync(struct span span);

#endif

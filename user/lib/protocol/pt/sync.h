/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_PT_SYNC_H
#define SPT_LIB_PROTOCOL_PT_SYNC_H

#include "lib/flow/protocol.h"

/* The offset of the first PSB in @span, or its end. */
size_t pt_find_sync(struct span span);
/* The same, after the PSB that @span starts with. */
size_t pt_next_sync(struct span span);

#endif

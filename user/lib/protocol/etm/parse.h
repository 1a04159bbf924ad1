/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_ETM_PARSE_H
#define SPT_LIB_PROTOCOL_ETM_PARSE_H

#include "lib/protocol/etm/packet.h"

/* Leaves room for any one call of etm_scan(). */
#define ETM_MAX_POSITION BIT(31)

void etm_parse(struct span span, size_t until, struct segment *segment);

/*
 * Takes the atoms and plain addresses that follow an atom in a running flow, and stops before any
 * other packet. It only saves time: the result is that of taking them one by one.
 */
void etm_scan(struct etm_reader *reader, struct segment *segment, bool ends_at_sync);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_ETM_ETM_H
#define SPT_LIB_PROTOCOL_ETM_ETM_H

#include "lib/flow/protocol.h"

/* The highest ID that a source can have in CoreSight frames. */
#define ETM_LAST_TRACE_ID 0x6f

extern const struct protocol etm_protocol;
extern const char *const etm_packet_names[];

void etm_visit_packets(struct span span, struct packet_visitor *visitor);

#endif

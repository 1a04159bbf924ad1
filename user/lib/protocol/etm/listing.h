/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_ETM_LISTING_H
#define SPT_LIB_PROTOCOL_ETM_LISTING_H

#include "lib/flow/protocol.h"

extern const char *const etm_packet_names[];

void etm_visit_packets(struct span span, struct packet_visitor *visitor);

#endif

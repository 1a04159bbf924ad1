/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_PT_PT_H
#define SPT_LIB_PROTOCOL_PT_PT_H

#include "lib/flow/protocol.h"

extern const struct protocol pt_protocol;
extern const char *const pt_packet_names[];

void pt_visit_packets(struct span span, struct packet_visitor *visitor);

#endif

/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_PT_PT_H
#define SPT_LIB_PROTOCOL_PT_PT_H

#include "lib/flow/protocol.h"

extern const struct protocol pt_protocol;
extern const char *const pt_packet_names[];

void pt_visit_packets(struct span span, struct packet_visitor *visitor);

void pt_parse(struct span span, size_t until, struct segment *segment);

/*
 * A damaged TSC is found by its neighbours, but the first and the last of a stream have them on one
 * side only, and damage there looks like a wait. Warns if most of a stream's time rests on such a
 * packet, and neither a checksum nor the sideband confirms it.
 */
void pt_check_end_times(struct capture *capture);

#endif

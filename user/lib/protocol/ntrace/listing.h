/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_NTRACE_LISTING_H
#define SPT_LIB_PROTOCOL_NTRACE_LISTING_H

#include "lib/protocol/ntrace/message.h"

extern const char *const nt_message_names[];

void nt_visit_messages(struct span span, struct packet_visitor *visitor);

#endif

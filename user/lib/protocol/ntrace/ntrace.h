/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_NTRACE_NTRACE_H
#define SPT_LIB_PROTOCOL_NTRACE_NTRACE_H

#include "lib/flow/protocol.h"

extern const struct protocol ntrace_protocol;
extern const char *const nt_message_names[];

/*
 * For a stream that comes without its settings. What the encoder left out is then inferred, which
 * also decodes a trace that leaves nothing out.
 */
void ntrace_assume_settings(struct stream *stream);

void nt_visit_messages(struct span span, struct packet_visitor *visitor);
int nt_separate(struct stream *whole, struct capture *capture);

#endif

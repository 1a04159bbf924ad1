/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_PT_NOTES_H
#define SPT_LIB_PROTOCOL_PT_NOTES_H

#include "lib/protocol/pt/packet.h"

/* Describes a packet that does not affect the flow. With nothing to show, the label is NULL. */
struct note pt_note(const struct pt_packet *packet);

#endif

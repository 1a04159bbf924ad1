/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_PT_NOTES_H
#define SPT_LIB_PROTOCOL_PT_NOTES_H

#include "lib/protocol/pt/packet.h"

/* What to tell the user of a packet that does not steer the flow. The label may be NULL. */
struct note pt_note(const struct pt_packet *packet);

#endif

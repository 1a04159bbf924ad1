/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_PROTOCOL_PT_PARSE_H
#define SPT_LIB_PROTOCOL_PT_PARSE_H

#include "lib/flow/protocol.h"

void pt_parse(struct span span, size_t until, struct segment *segment);

#endif

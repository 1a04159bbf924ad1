/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_PT_PARSE_H
#define SPT_PT_PARSE_H

#include "flow/protocol.h"

void pt_parse(struct span span, size_t until, struct segment *segment);

#endif

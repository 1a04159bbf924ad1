/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_PT_SCAN_H
#define SPT_PT_SCAN_H

#include "pt/clock.h"

/*
 * The first pass's hot loop. Takes the packets that make up nearly all of a trace: short TNTs,
 * TIPs, padding, MTCs and short CYCs. Stops at any other, and some bytes before the reader's end.
 * Tracing must be on, with no event half read. @base is the start of the stream.
 */
void pt_scan(struct pt_reader *reader, const u8 *base, struct pt_clock *clock,
	     struct segment *segment);

#endif

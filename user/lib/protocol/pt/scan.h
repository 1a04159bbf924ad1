/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * The first pass's hot loop. It takes the packets that make up nearly all of a trace: short TNTs,
 * padding, TIPs, MTCs and short CYCs. It stops at any other, and some bytes before the reader's
 * end. Tracing must be on, with no event half read. @base is the start of the stream.
 */
#ifndef SPT_LIB_PROTOCOL_PT_SCAN_H
#define SPT_LIB_PROTOCOL_PT_SCAN_H

#include "lib/protocol/pt/clock.h"

void pt_scan(struct pt_reader *reader, const u8 *base, struct pt_clock *clock,
	     struct segment *segment);

/* For pt_scan(), which has made room in @segment. It leaves more bytes at the end. */
void pt_scan_avx2(struct pt_reader *reader, const u8 *base, struct pt_clock *clock,
		  struct segment *segment);

/* How a TIP's payload and the last address make the next. */
struct tip_form {
	u64 take;
	u64 keep;
	u64 sign; /* the bit to extend */
	u64 size; /* of the packet; 0 for the forms that the hot loop leaves alone */
};

extern const struct tip_form pt_tip_forms[8];

/* Reads eight bytes after the header. */
static inline u64 tip_address(const u8 *tip, u64 last)
{
	const struct tip_form *form = &pt_tip_forms[*tip >> PT_IP_FORM_SHIFT];
	u64 payload = get_unaligned_le64(tip + 1) & form->take;

	return (last & form->keep) | ((payload ^ form->sign) - form->sign);
}

#endif

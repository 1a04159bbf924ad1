/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Numbers in seven bits a byte, the lowest first. The top bit says that more follow. */
#ifndef SPT_LIB_BASE_VARINT_H
#define SPT_LIB_BASE_VARINT_H

#include "lib/base/util.h"

#define MAX_VARINT_SIZE 10

static inline u8 *put_varint(u8 *at, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at = value;
	return at + 1;
}

/* Only for bytes that put_varint() wrote: nothing is checked. */
static inline u64 take_varint(const u8 **at)
{
	u64 value = 0;

	for (unsigned int shift = 0;; shift += 7) {
		u8 byte = *(*at)++;

		value |= (u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
}

#endif

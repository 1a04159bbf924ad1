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

#endif

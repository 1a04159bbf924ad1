/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads untrusted bytes. A read past the end returns nothing, and sets @overrun. */
#ifndef SPT_LIB_FORMAT_PERF_CURSOR_H
#define SPT_LIB_FORMAT_PERF_CURSOR_H

#include "lib/base/unaligned.h"

struct cursor {
	const u8 *at;
	size_t left;
	bool overrun;
};

/* @count items of @size bytes, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, u64 count, size_t size)
{
	const u8 *start = cursor->at;
	size_t total;

	if (cursor->overrun || __builtin_mul_overflow(count, size, &total) ||
	    total > cursor->left) {
		cursor->overrun = true;
		return NULL;
	}
	cursor->at += total;
	cursor->left -= total;
	return start;
}

static inline u64 cursor_number(struct cursor *cursor, size_t size)
{
	const u8 *bytes = cursor_take(cursor, 1, size);

	return bytes ? get_le(bytes, size) : 0;
}

static inline u32 cursor_u32(struct cursor *cursor)
{
	return cursor_number(cursor, sizeof(u32));
}

static inline u64 cursor_u64(struct cursor *cursor)
{
	return cursor_number(cursor, sizeof(u64));
}

#endif

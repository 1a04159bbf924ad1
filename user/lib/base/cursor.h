/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Reads little-endian numbers from bytes that may be damaged. Past their end, it reads zeroes. */
#ifndef SPT_LIB_BASE_CURSOR_H
#define SPT_LIB_BASE_CURSOR_H

#include "lib/base/unaligned.h"

struct byte_cursor {
	const u8 *at;
	size_t left;
};

/* The bytes from @offset on. */
static inline struct byte_cursor cursor_from(struct byte_cursor whole, u64 offset)
{
	if (offset >= whole.left)
		return (struct byte_cursor){};
	return (struct byte_cursor){ whole.at + offset, whole.left - offset };
}

/* Takes the next @size bytes, or as many as there are. */
static inline struct byte_cursor cursor_take(struct byte_cursor *cursor, u64 size)
{
	struct byte_cursor part = { cursor->at, min(size, (u64)cursor->left) };

	*cursor = cursor_from(*cursor, size);
	return part;
}

/* Reads a number of @size bytes. If @size is over 8, only the low 8 bytes are used. */
static inline u64 cursor_number(struct byte_cursor *cursor, u64 size)
{
	struct byte_cursor part = cursor_take(cursor, size);

	return part.at ? get_le(part.at, min(part.left, sizeof(u64))) : 0;
}

static inline u64 cursor_number_at(struct byte_cursor whole, u64 offset, u64 size)
{
	whole = cursor_from(whole, offset);
	return cursor_number(&whole, size);
}

static inline u64 cursor_leb128(struct byte_cursor *cursor, bool is_signed)
{
	u64 value = 0, byte = 0x80;
	unsigned int bits = 0;

	for (; byte & 0x80 && bits < 64; bits += 7) {
		byte = cursor_number(cursor, 1);
		value |= (byte & 0x7f) << bits;
	}
	return is_signed && bits < 64 ? sign_extend(value, bits) : value;
}

static inline u64 cursor_uleb128(struct byte_cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

/* NULL unless a whole string is there. */
static inline const char *cursor_string_at(struct byte_cursor whole, u64 offset)
{
	whole = cursor_from(whole, offset);
	return whole.left && memchr(whole.at, '\0', whole.left) ? (const char *)whole.at : NULL;
}

#endif

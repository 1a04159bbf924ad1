/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/*
 * Builds text in place, many times more quickly than sprintf(). Each function returns the new end,
 * and may scribble up to 32 bytes past it.
 */
#ifndef SPT_LIB_BASE_PUT_H
#define SPT_LIB_BASE_PUT_H

#include <string.h>

#include "lib/base/unaligned.h"

#define MAX_DECIMAL_DIGITS 20

static inline char *put_bytes(char *at, const char *bytes, size_t size)
{
	return mempcpy(at, bytes, size);
}

static inline char *put_text(char *at, const char *text)
{
	return put_bytes(at, text, strlen(text));
}

static inline char *put_spaces(char *at, size_t count)
{
	return (char *)memset(at, ' ', count) + count;
}

/* Fills the field that began at @start to @width. */
static inline char *put_padding(char *at, const char *start, size_t width)
{
	return put_spaces(at, width - min(width, (size_t)(at - start)));
}

/* Spreads eight nibbles over eight bytes, and turns them all into digits at once. */
static inline u64 hex_digits(u32 value)
{
	u64 nibbles = value;

	nibbles = (nibbles | nibbles << 16) & 0x0000ffff0000ffffULL;
	nibbles = (nibbles | nibbles << 8) & 0x00ff00ff00ff00ffULL;
	nibbles = (nibbles | nibbles << 4) & 0x0f0f0f0f0f0f0f0fULL;
	return nibbles + 0x3030303030303030ULL +
	       ((nibbles + 0x0606060606060606ULL) >> 4 & 0x0101010101010101ULL) * ('a' - '9' - 1);
}

static inline unsigned int hex_length(u64 value)
{
	return (67 - __builtin_clzll(value | 1)) / 4;
}

static inline char *put_hex(char *at, u64 value)
{
	unsigned int length = hex_length(value);

	value <<= 64 - 4 * length;
	put_unaligned_be64(hex_digits(value >> 32), at);
	put_unaligned_be64(hex_digits(value), at + 8);
	return at + length;
}

/* Right-aligned in @width, which is at most 16. */
static inline char *put_hex_field(char *at, u64 value, unsigned int width)
{
	put_spaces(at, 16);
	return put_hex(at + width - min(width, hex_length(value)), value);
}

/* Right-aligned in @width, after @fill characters. */
static inline char *put_decimal_field(char *at, u64 value, unsigned int width, char fill)
{
	char digits[MAX_DECIMAL_DIGITS];
	unsigned int length = 0;

	do {
		digits[length++] = (char)('0' + value % 10);
		value /= 10;
	} while (value);
	for (; width > length; width--)
		*at++ = fill;
	while (length)
		*at++ = digits[--length];
	return at;
}

static inline char *put_decimal(char *at, u64 value)
{
	return put_decimal_field(at, value, 0, ' ');
}

#endif

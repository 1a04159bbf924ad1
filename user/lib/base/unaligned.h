/* SPDX-License-Identifier: GPL-2.0 OR MIT */
#ifndef SPT_LIB_BASE_UNALIGNED_H
#define SPT_LIB_BASE_UNALIGNED_H

#include <endian.h>
#include <string.h>

#include "lib/base/util.h"

static inline u64 get_unaligned_le64(const void *bytes)
{
	u64 value;

	memcpy(&value, bytes, sizeof(value));
	return le64toh(value);
}

static inline u64 get_unaligned_be64(const void *bytes)
{
	return __builtin_bswap64(get_unaligned_le64(bytes));
}

static inline void put_unaligned_be64(u64 value, void *bytes)
{
	value = htobe64(value);
	memcpy(bytes, &value, sizeof(value));
}

/* Reads no more than @size bytes, at most 8. */
static inline u64 get_le(const u8 *bytes, size_t size)
{
	u64 value = 0;

	memcpy(&value, bytes, size);
	return le64toh(value);
}

static inline u64 sign_extend(u64 value, unsigned int bits)
{
	return (s64)(value << (64 - bits)) >> (64 - bits);
}

#endif

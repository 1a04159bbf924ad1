/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Writes the wire format of Protocol Buffers into a buffer that the caller has made large enough. */
#ifndef SPT_TOOLS_EXPORT_PROTOBUF_H
#define SPT_TOOLS_EXPORT_PROTOBUF_H

#include <string.h>

#include "lib/base/util.h"

/* Numbers in seven bits a byte, the lowest first. The top bit says that more follow. */
#define MAX_VARINT_SIZE 10

static inline u8 *put_varint(u8 *at, u64 value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at = value;
	return at + 1;
}

enum wire_type {
	WIRE_NUMBER = 0,
	WIRE_BYTES = 2,
};

static inline u8 *proto_key(u8 *at, u32 field, enum wire_type type)
{
	return put_varint(at, field << 3 | type);
}

static inline u8 *proto_number(u8 *at, u32 field, u64 value)
{
	return put_varint(proto_key(at, field, WIRE_NUMBER), value);
}

static inline u8 *proto_text(u8 *at, u32 field, const char *text)
{
	size_t size = strlen(text);

	return mempcpy(put_varint(proto_key(at, field, WIRE_BYTES), size), text, size);
}

/* Begins a message within a message. Its fields start at the result, which proto_close() needs. */
static inline u8 *proto_open(u8 *at, u32 field)
{
	return proto_key(at, field, WIRE_BYTES) + 1;
}

/* Most sizes fit the one byte that was left for them. For the others, the fields move up. */
static inline u8 *proto_close(u8 *fields, const u8 *end)
{
	u8 prefix[MAX_VARINT_SIZE];
	size_t size = end - fields, prefix_size = put_varint(prefix, size) - prefix;

	if (prefix_size > 1)
		memmove(fields - 1 + prefix_size, fields, size);
	return (u8 *)mempcpy(fields - 1, prefix, prefix_size) + size;
}

#endif

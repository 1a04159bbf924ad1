// SPDX-License-Identifier: GPL-2.0 OR MIT
#include <errno.h>
#include <string.h>

#include "lib/base/unaligned.h"
#include "lib/capture/checksums.h"

/* Damage costs a whole block, so blocks grow only to keep the manifest small. */
#define MIN_BLOCK_SIZE (4 * KIB)
#define MAX_BLOCKS     16384
#define MIN_READ_SIZE  (256 * KIB)
#define DIGITS	       8
#define NR_LANES       8

enum block_state {
	BLOCK_UNCHECKED,
	BLOCK_INTACT,
	BLOCK_DAMAGED,
};

struct stream_checksums {
	struct stream_size recorded;
	_Atomic u8 states[]; /* enum block_state */
};

u64 checksum_block_size(u64 stream_size)
{
	u64 size = MIN_BLOCK_SIZE;

	while (stream_size / size >= MAX_BLOCKS)
		size *= 2;
	return size;
}

static u64 count_blocks(const struct stream_size *size)
{
	return size->bytes / size->block_size + !!(size->bytes % size->block_size);
}

static inline u64 mix(u64 hash, u64 word)
{
	hash = (hash ^ word) * GOLDEN_RATIO_64;
	return hash << 32 | hash >> 32;
}

static inline void mix_row(u64 lanes[NR_LANES], const u8 *row)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < NR_LANES; i++)
		lanes[i] = mix(lanes[i], get_unaligned_le64(row + i * sizeof(u64)));
}

/*
 * As Documentation/capture-format.md defines it. It takes one multiplication for each word, where
 * XXH64 takes two and would slow "spt stat" by 3%.
 */
static u32 checksum_of(const u8 *bytes, size_t size)
{
	u64 lanes[NR_LANES] = { 1, 2, 3, 4, 5, 6, 7, 8 }, hash = size;
	u8 last_row[sizeof(lanes)] = {};

	for (; size >= sizeof(lanes); size -= sizeof(lanes), bytes += sizeof(lanes))
		mix_row(lanes, bytes);
	if (size)
		mix_row(lanes, memcpy(last_row, bytes, size));
#pragma GCC unroll 8
	for (size_t i = 0; i < NR_LANES; i++)
		hash = mix(hash, lanes[i]);
	return mix(hash, 0);
}

static char *put_checksum(char *at, const u8 *bytes, size_t size)
{
	u32 checksum = checksum_of(bytes, size);

	for (int shift = 4 * (DIGITS - 1); shift >= 0; shift -= 4)
		*at++ = "0123456789abcdef"[checksum >> shift & 0xf];
	return at;
}

char *checksums_compute(int fd, const struct stream_size *size)
{
	u64 read_size = max(size->block_size, MIN_READ_SIZE);
	__autofree u8 *bytes = xcalloc(1, min(read_size, size->bytes) + 1);
	char *text = xcalloc(count_blocks(size) + 1, DIGITS), *at = text;

	for (u64 offset = 0; offset < size->bytes; offset += read_size) {
		u64 length = min(read_size, size->bytes - offset);

		errno = EIO;
		if (pread(fd, bytes, length, (off_t)offset) != (ssize_t)length) {
			free(text);
			return NULL;
		}
		for (u64 block = 0; block < length; block += size->block_size)
			at = put_checksum(at, bytes + block, min(size->block_size, length - block));
	}
	return text;
}

int stream_set_checksums(struct stream *stream, const struct stream_size *size)
{
	if (!size->block_size || strlen(size->checksums) / DIGITS != count_blocks(size))
		return -1;
	free(stream->checksums);
	stream->checksums = xcalloc(1, sizeof(*stream->checksums) + count_blocks(size));
	stream->checksums->recorded = *size;
	return 0;
}

static bool matches_checksum(const struct stream *stream, u64 block)
{
	const struct stream_size *recorded = &stream->checksums->recorded;
	u64 start = block * recorded->block_size;
	u64 size = min(recorded->block_size, recorded->bytes - start);
	char found[DIGITS];

	/* The rest of a block that was cut short cannot be checked. The cut has been reported. */
	if (start + size > stream->bytes.size)
		return true;
	put_checksum(found, stream->bytes.data + start, size);
	return !strncasecmp(found, recorded->checksums + block * DIGITS, DIGITS);
}

static enum block_state state_of(const struct stream *stream, u64 block)
{
	_Atomic u8 *state = &stream->checksums->states[block];

	if (*state == BLOCK_UNCHECKED)
		*state = matches_checksum(stream, block) ? BLOCK_INTACT : BLOCK_DAMAGED;
	return *state;
}

/* Bytes beyond the recorded size count as damaged. */
static size_t find_state(const struct stream *stream, u64 at, u64 end, enum block_state state)
{
	const struct stream_size *recorded = &stream->checksums->recorded;

	while (at < min(end, recorded->bytes)) {
		if (state_of(stream, at / recorded->block_size) == state)
			return at;
		at += min(recorded->block_size - at % recorded->block_size, recorded->bytes - at);
	}
	return state == BLOCK_DAMAGED ? min(at, end) : end;
}

size_t stream_find_damage(const struct stream *stream, size_t start, size_t end)
{
	return stream->checksums ? find_state(stream, start, end, BLOCK_DAMAGED) : end;
}

size_t stream_skip_damage(const struct stream *stream, size_t start, size_t end)
{
	return stream->checksums ? find_state(stream, start, end, BLOCK_INTACT) : start;
}

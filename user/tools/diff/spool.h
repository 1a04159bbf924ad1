/* SPDX-License-Identifier: GPL-2.0 OR MIT */
/* Many sequences of numbers that grow side by side, kept in one temporary file and read once. */
#ifndef SPT_TOOLS_DIFF_SPOOL_H
#define SPT_TOOLS_DIFF_SPOOL_H

#include "lib/base/varint.h"
#include "lib/base/vec.h"

#define SPOOL_PAGE_SIZE (32 * KIB)

struct spool {
	int fd;
	u64 size;
};

struct spooled_page {
	u64 offset;
	size_t size;
};

/* All zeroes but for @spool is an empty one. */
struct sequence {
	struct spool *spool;
	VEC(struct spooled_page) pages;
	VEC(u8) tail; /* what comes after them */
};

/* All zeroes but for @sequence is at its start. */
struct sequence_reader {
	const struct sequence *sequence;
	size_t next_page;
	u8 *buffer;
	const u8 *at;
	const u8 *end;
};

int spool_open(struct spool *spool);

/* These two end the program if the file fails. The second returns false at the end. */
void sequence_spill(struct sequence *sequence);
bool sequence_refill(struct sequence_reader *reader);
void sequence_free(struct sequence *sequence);

static inline void sequence_add(struct sequence *sequence, u64 first, u64 second)
{
	u8 *at;

	if (unlikely(sequence->tail.count > SPOOL_PAGE_SIZE - 2 * MAX_VARINT_SIZE))
		sequence_spill(sequence);
	vec_reserve(&sequence->tail, sequence->tail.count + 2 * MAX_VARINT_SIZE);
	at = put_varint(put_varint(sequence->tail.items + sequence->tail.count, first), second);
	sequence->tail.count = at - sequence->tail.items;
}

static inline bool sequence_take(struct sequence_reader *reader, u64 *first, u64 *second)
{
	if (unlikely(reader->at == reader->end) && !sequence_refill(reader))
		return false;
	*first = take_varint(&reader->at);
	*second = take_varint(&reader->at);
	return true;
}

#endif

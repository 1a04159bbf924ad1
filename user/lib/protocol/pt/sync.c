// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Finds PSBs: the pair 02 82, eight times. */
#include "lib/base/cpu.h"
#include "lib/protocol/pt/packet.h"
#include "lib/protocol/pt/sync.h"

#define PSB		    "\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82\x02\x82"
#define WORD_OF_PSB	    0x8202820282028202ULL
#define WORD_OF_SHIFTED_PSB 0x0282028202820282ULL
#define STRIDE		    64

typedef u64 words __attribute__((vector_size(32)));

/*
 * A PSB is 16 bytes long, so it always covers a whole 8-byte word of the scan. Returns the first
 * stride with a word that looks like part of a PSB, or else the bytes left over at the end.
 */
static __always_inline const u8 *skim(const u8 *at, const u8 *end)
{
	for (; end - at >= STRIDE; at += STRIDE) {
		words low, high, found;

		memcpy(&low, at, sizeof(low));
		memcpy(&high, at + sizeof(low), sizeof(high));
		found = (words)((low == WORD_OF_PSB) | (low == WORD_OF_SHIFTED_PSB) |
				(high == WORD_OF_PSB) | (high == WORD_OF_SHIFTED_PSB));
		if (found[0] | found[1] | found[2] | found[3])
			break;
	}
	return at;
}

static __accelerated const u8 *skim_accelerated(const u8 *at, const u8 *end)
{
	return skim(at, end);
}

size_t pt_find_sync(struct span span)
{
	const u8 *data = span.stream->bytes.data;

	for (size_t at = span.start; at < span.end; at += STRIDE) {
		const u8 *end = data + span.end, *psb;
		size_t from, to;

		at = (cpu_is_accelerated() ? skim_accelerated(data + at, end) :
					     skim(data + at, end)) -
		     data;
		from = at - min(at - span.start, sizeof(u64));
		to = min(at + STRIDE + PT_PSB_SIZE, span.end);
		psb = memmem(data + from, to - from, PSB, PT_PSB_SIZE);
		if (!psb)
			continue;
		/* The payload before it may happen to end in the same pair. */
		while (end - psb >= PT_PSB_SIZE + 2 && !memcmp(psb + PT_PSB_SIZE, PSB, 2))
			psb += 2;
		return psb - data;
	}
	return span.end;
}

size_t pt_next_sync(struct span span)
{
	span.start += PT_PSB_SIZE;
	return pt_find_sync(span);
}

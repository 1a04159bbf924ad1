// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/protocol/etm/packet.h"

#define ASYNC_END 0x80
/* Probing four bytes at this stride is enough to hit the zeroes of any A-Sync. */
#define PROBE_STRIDE 8
/* A sync point asks for a timestamp, but other packets may come first. */
#define TIMESTAMP_REACH 256

static const u8 async[ETM_ASYNC_SIZE] = { [ETM_ASYNC_SIZE - 1] = ASYNC_END };

/* Quickly skips blocks that have no four aligned zero bytes. This is only an optimisation. */
static size_t skip_blocks(const u8 *bytes, size_t at, size_t end)
{
	typedef u32 words __attribute__((vector_size(16), aligned(1), may_alias));
	typedef u64 halves __attribute__((vector_size(16)));

	for (; at + 4 * sizeof(words) <= end; at += 4 * sizeof(words)) {
		const words *block = (const words *)(bytes + at);
		halves zeroes = (halves)((block[0] == 0) | (block[1] == 0) | (block[2] == 0) |
					 (block[3] == 0));

		if (zeroes[0] | zeroes[1])
			break;
	}
	return at;
}

size_t etm_find_sync(struct span span)
{
	const u8 *bytes = span.stream->bytes.data;

	for (size_t at = skip_blocks(bytes, span.start, span.end); at + sizeof(u32) <= span.end;
	     at += PROBE_STRIDE) {
		if (likely(memcmp(bytes + at, async, sizeof(u32)) != 0))
			continue;
		while (at < span.end && !bytes[at])
			at++;
		if (at < span.end && at + 1 - span.start >= ETM_ASYNC_SIZE &&
		    !memcmp(bytes + at + 1 - ETM_ASYNC_SIZE, async, ETM_ASYNC_SIZE))
			return at + 1 - ETM_ASYNC_SIZE;
	}
	return span.end;
}

size_t etm_next_sync(struct span span)
{
	span.start = min(span.start + ETM_ASYNC_SIZE, span.end);
	return etm_find_sync(span);
}

bool etm_sync_time(struct span span, u64 *ticks)
{
	struct etm_reader reader;
	struct etm_packet packet;
	bool has_info = false;

	span.end = min(span.end, span.start + TIMESTAMP_REACH);
	span.end = etm_next_sync(span);
	reader = etm_reader_for(span);
	while (!span.stream->info.timeless && reader.at < reader.end &&
	       !etm_read_packet(&reader, &packet)) {
		has_info |= packet.kind == ETM_TRACE_INFO;
		if (has_info && packet.kind == ETM_TIMESTAMP) {
			*ticks = packet.value;
			return true;
		}
	}
	return false;
}

enum etm_past etm_look_back(struct span span)
{
	const struct stream_break *cut = break_before(span);
	const u8 *start = span.stream->bytes.data + (cut ? cut->offset : 0);
	const u8 *at = span.stream->bytes.data + span.start;

	while (at > start && (!at[-1] || at[-1] == ETM_IGNORE_HEADER))
		at--;
	if (at == start)
		return ETM_PAST_BLANK;
	while ((at = memrchr(start, ASYNC_END, at - start)))
		if (at + 1 - start >= ETM_ASYNC_SIZE &&
		    !memcmp(at + 1 - ETM_ASYNC_SIZE, async, ETM_ASYNC_SIZE))
			return ETM_PAST_SYNCED;
	return ETM_PAST_UNSYNCED;
}

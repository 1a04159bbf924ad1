// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The fast path, for the atoms and four forms of address that make up nearly all of a trace. */
#include "lib/base/cpu.h"
#include "lib/protocol/etm/builder.h"

/* Bytes between two checks that the segment has room. */
#define BATCH 2048
/* The most atoms that are collected in a word before it is stored. */
#define MOST_HELD 63
/* The longest address packet. */
#define ADDRESS_REACH 9

static __always_inline u64 long_address(u64 payload)
{
	return (payload & 0x7f) << 2 | (payload & 0x7f00) << 1 | (payload & ~0xffffULL);
}

/* Returns whether it came to @limit. */
static __always_inline bool scan_batch(struct etm_reader *reader, struct segment *segment,
				       const u8 *limit)
{
	struct trace_event *trace_event = segment->trace_events.items + segment->trace_events.count;
	size_t *offset = segment->offsets.items + segment->trace_events.count;
	u64 first = reader->history[0], second = reader->history[1], third = reader->history[2];
	const u8 *const base = reader->base, *at = reader->at;
	u8 *const bits = segment->bits.items;
	/* @stored bytes of branch bits are complete. The low @held bits of @latest follow them. */
	size_t stored = segment->end / BIT_WIDTH / 8;
	u32 held = segment->end / BIT_WIDTH % 8;
	u64 latest = bits[stored] >> (8 - held);
	size_t header = *at;

	/* An address that follows another replaces it, which is left to the builder. */
	for (bool follows_atom = trace_event[-1].at != segment->end + EVENT_IS_TARGET;
	     header >= ETM_FIRST_ATOM || follows_atom; follows_atom = false) {
		u64 payload, address;

		for (u32 count; held + (count = etm_atom_packets[header].count) <= MOST_HELD;) {
			latest = latest << count | etm_atom_packets[header].pattern;
			held += count;
			header = *++at;
		}
		put_unaligned_be64(latest << (-held & 63), bits + stored);
		stored += held / 8;
		held %= 8;
		if (at >= limit)
			break;
		payload = get_unaligned_le64(at + 1);
		*offset = at - base;
		if (header == ETM_SHORT_HEADER) {
			u64 is_long = payload >> 7 & 1, mask = 0x1ff | (-is_long & 0x1ffff);

			address = (first & ~mask) |
				  (((payload & 0x7f) << 2 | (payload & 0xff00) << 1) & mask);
			at += 2 + is_long;
		} else if (header == ETM_32_BIT_HEADER) {
			address = first >> 32 << 32 | long_address((u32)payload);
			at += 5;
		} else if (header - ETM_MATCH_HEADER < ETM_HISTORY_SIZE) {
			address = header & 2 ? third : header & 1 ? second : first;
			at++;
		} else if (header == ETM_64_BIT_HEADER) {
			address = long_address(payload);
			at += 9;
		} else {
			continue;
		}
		third = second;
		second = first;
		first = address;
		trace_event->at = (8 * stored + held) * BIT_WIDTH + EVENT_IS_TARGET;
		trace_event->block = 0;
		trace_event++->target = address;
		offset++;
		header = *at;
	}
	reader->history[0] = first;
	reader->history[1] = second;
	reader->history[2] = third;
	reader->at = at;
	segment->end = (8 * stored + held) * BIT_WIDTH;
	segment->trace_events.count = trace_event - segment->trace_events.items;
	return at >= limit;
}

static __accelerated bool scan_accelerated(struct etm_reader *reader, struct segment *segment,
					   const u8 *limit)
{
	return scan_batch(reader, segment, limit);
}

static bool scan_portably(struct etm_reader *reader, struct segment *segment, const u8 *limit)
{
	return scan_batch(reader, segment, limit);
}

void etm_scan(struct etm_reader *reader, struct segment *segment, bool ends_at_sync)
{
	typeof(scan_portably) *scan = cpu_is_accelerated() ? scan_accelerated : scan_portably;
	/* A batch may overrun by an address and, unless an A-Sync follows, by a run of atoms. */
	s64 reach = ADDRESS_REACH + (ends_at_sync ? 0 : MOST_HELD + 1);

	while (reader->end - reader->at > reach && segment->end < ETM_MAX_POSITION) {
		size_t size = min(reader->end - reader->at - reach, (s64)BATCH);

		segment_reserve(segment, (size + MOST_HELD + 1) * ETM_MAX_ATOMS, size);
		if (!scan(reader, segment, reader->at + size))
			return;
	}
}

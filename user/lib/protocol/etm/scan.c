// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Nearly all of a trace is atoms and four forms of address. */
#include "lib/protocol/etm/parse.h"

/* Bytes between two checks that the segment has room. */
#define BATCH 512
/* The longest address packet. */
#define REACH 9

static __always_inline u64 long_address(u64 payload)
{
	return (payload & 0x7f) << 2 | (payload & 0x7f00) << 1 | (payload & ~0xffffULL);
}

/* Returns whether it came to @limit. */
static bool scan_batch(struct etm_reader *reader, struct segment *segment, const u8 *limit)
{
	struct trace_event *trace_event = segment->trace_events.items + segment->trace_events.count;
	size_t *offset = segment->offsets.items + segment->trace_events.count;
	u64 first = reader->history[0], second = reader->history[1], third = reader->history[2];
	u8 *const bits = segment->bits.items;
	u32 nr_bits = segment->end / BIT_WIDTH;
	u64 latest_bits = bits[nr_bits / 8] >> (8 - nr_bits % 8);
	const u8 *at = reader->at;

	while (at < limit) {
		u64 payload, address;
		u8 header = *at;

		if (header >= ETM_FIRST_ATOM) {
			struct etm_atoms atoms = etm_atom_packets[header - ETM_FIRST_ATOM];

			latest_bits = latest_bits << atoms.count | atoms.pattern;
			put_unaligned_be64(latest_bits << (64 - nr_bits % 8 - atoms.count),
					   bits + nr_bits / 8);
			nr_bits += atoms.count;
			at++;
			continue;
		}
		if (trace_event[-1].at == nr_bits * BIT_WIDTH + EVENT_IS_TARGET)
			break;
		payload = get_unaligned_le64(at + 1);
		*offset = at - reader->base;
		if (header == ETM_SHORT_HEADER) {
			bool is_long = payload & 0x80;
			u64 mask = is_long ? 0x1ffff : 0x1ff;

			address = (first & ~mask) |
				  (((payload & 0x7f) << 2 | (payload & 0xff00) << 1) & mask);
			at += 2 + is_long;
		} else if ((u8)(header - ETM_MATCH_HEADER) < ETM_HISTORY_SIZE) {
			address = header & 2 ? third : header & 1 ? second : first;
			at++;
		} else if (header == ETM_32_BIT_HEADER) {
			address = first >> 32 << 32 | long_address((u32)payload);
			at += 5;
		} else if (header == ETM_64_BIT_HEADER) {
			address = long_address(payload);
			at += 9;
		} else {
			break;
		}
		third = second;
		second = first;
		first = address;
		*trace_event++ = (struct trace_event){ .at = nr_bits * BIT_WIDTH + EVENT_IS_TARGET,
						       .target = address };
		offset++;
	}
	reader->history[0] = first;
	reader->history[1] = second;
	reader->history[2] = third;
	reader->at = at;
	segment->end = nr_bits * BIT_WIDTH;
	segment->trace_events.count = trace_event - segment->trace_events.items;
	return at >= limit;
}

void etm_scan(struct etm_reader *reader, struct segment *segment)
{
	while (reader->end - reader->at > REACH && segment->end < ETM_MAX_POSITION) {
		size_t size = min((size_t)(reader->end - reader->at - REACH), (size_t)BATCH);

		segment_reserve(segment, size * ETM_MAX_ATOMS, size);
		if (!scan_batch(reader, segment, reader->at + size))
			return;
	}
}

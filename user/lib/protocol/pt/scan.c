// SPDX-License-Identifier: GPL-2.0 OR MIT
/* The hot loop for any processor, a packet at a time. */
#include "lib/base/cpu.h"
#include "lib/protocol/pt/scan.h"

#define MAX_PACKET_SIZE 9
#define MIN_TIP_SIZE	3
#define BITS_PER_TNT	6
/* Limits one scan, since memory is reserved for its worst case: seven times its size. */
#define MAX_SCAN_SIZE MIB

const struct tip_form pt_tip_forms[8] = {
	[PT_IP_UPDATE_16] = { BIT(16) - 1, -BIT(16), 0, 3 },
	[PT_IP_UPDATE_32] = { BIT(32) - 1, -BIT(32), 0, 5 },
	[PT_IP_EXTEND_48] = { BIT(48) - 1, 0, BIT(47), 7 },
	[PT_IP_UPDATE_48] = { BIT(48) - 1, -BIT(48), 0, 7 },
	[PT_IP_FULL] = { U64_MAX, 0, 0, 9 },
};

/* Returns the size of the MTC or CYC at @at, or 0 if it needs the slow path. */
static size_t take_time(const u8 *at, struct pt_clock *clock, const struct segment *segment,
			u32 position)
{
	bool more = *at & PT_CYC_MORE;

	if (*at == PT_OPCODE_MTC && clock->mtc_mask) {
		pt_clock_mtc(clock, at[1],
			     clock->cycles &&
				     pt_follows_cyc(vec_last(&segment->timestamps), position,
						    segment->trace_events.count));
		return 2;
	}
	/* The first CYC may have a missing setting to report, and an OVF may have cut any short. */
	if ((*at & PT_CYC_MASK) != PT_CYC_MASK || !clock->cycles ||
	    (more && (at[1] & 1 || get_le(at + 1, 2) == PT_OVF_BYTES)))
		return 0;
	pt_clock_cyc(clock, at[0] >> 3 | (more ? at[1] >> 1 << 5 : 0));
	return 1 + more;
}

static void scan_portably(struct pt_reader *reader, const u8 *base, struct pt_clock *clock,
			  struct segment *segment)
{
	u8 *bits = segment->bits.items;
	u32 nr_bits = segment->end / BIT_WIDTH;
	u64 recent = recent_bits(bits, nr_bits);
	const u8 *at = reader->at;

	for (size_t size = 1; size && reader->end - at >= MAX_PACKET_SIZE; at += size) {
		if (!(*at & 1) && *at != PT_ESCAPE) {
			unsigned int payload = *at >> 1, count = 31 - __builtin_clz(payload | 1);

			recent = append_bits(bits, nr_bits, recent, payload & (BIT(count) - 1),
					     count);
			nr_bits += count;
			size = 1;
		} else if ((*at & PT_IP_OPCODE_MASK) == PT_OPCODE_TIP) {
			size = pt_tip_forms[*at >> PT_IP_FORM_SHIFT].size;
			if (!size)
				break;
			reader->last_ip = tip_address(at, reader->last_ip);
			segment->offsets.items[segment->trace_events.count] = at - base;
			segment->trace_events.items[segment->trace_events.count++] =
				(struct trace_event){
					.at = BIT_WIDTH * nr_bits + EVENT_IS_TARGET,
					.target = reader->last_ip,
				};
		} else {
			size = take_time(at, clock, segment, BIT_WIDTH * nr_bits);
			if (size)
				*vec_push(&segment->timestamps) = (struct timestamp){
					BIT_WIDTH * nr_bits, segment->trace_events.count,
					clock->ticks,
					*at == PT_OPCODE_MTC ? TIMESTAMP_PERIODIC :
							       TIMESTAMP_AT_NEXT,
					clock->cycles
				};
		}
	}
	reader->at = at;
	segment->end = BIT_WIDTH * nr_bits;
}

void pt_scan(struct pt_reader *reader, const u8 *base, struct pt_clock *clock,
	     struct segment *segment)
{
	const u8 *end = reader->end;
	size_t size = min((size_t)(end - reader->at), (size_t)MAX_SCAN_SIZE);

	reader->end = reader->at + size;
	segment_reserve(segment, size * BITS_PER_TNT, size / MIN_TIP_SIZE + 1);
#ifdef __x86_64__
	if (cpu_is_accelerated())
		pt_scan_avx2(reader, base, clock, segment);
#endif
	scan_portably(reader, base, clock, segment);
	reader->end = end;
}

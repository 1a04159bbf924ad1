// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Which packet comes next is as unpredictable as the traced program, so the loop does not ask.
 * Each turn takes a run of TNTs and then a TIP, either of which may be empty, without a branch.
 */
#include "base/cpu.h"
#include "pt/scan.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#define MAX_RUN	      7
#define MAX_TURN_SIZE (2 + MAX_RUN + 1 + 8) /* CYC, TNTs and TIP */
#define MIN_TIP_SIZE  3
#define BITS_PER_TNT  6

#define EACH_BYTE(value) (0x0101010101010101ULL * (value))

/* What a header means to the loop. A TIP's address is (last & keep) | (payload & take). */
struct header {
	u64 take;
	u64 keep;
	u8 size; /* of a TIP, else 0 */
	u8 is_tip;
	u8 extend; /* by how many bits to extend the sign */
	u8 ends_turn;
} __attribute__((aligned(32)));

#define TIP(form) ((form) << PT_IP_FORM_SHIFT | PT_OPCODE_TIP)

static struct header headers[256] = {
	[TIP(PT_IP_UPDATE_16)] = { BIT(16) - 1, -BIT(16), 3, 1, 0, 0 },
	[TIP(PT_IP_UPDATE_32)] = { BIT(32) - 1, -BIT(32), 5, 1, 0, 0 },
	[TIP(PT_IP_EXTEND_48)] = { BIT(48) - 1, 0, 7, 1, 16, 0 },
	[TIP(PT_IP_UPDATE_48)] = { BIT(48) - 1, -BIT(48), 7, 1, 0, 0 },
	[TIP(PT_IP_FULL)] = { U64_MAX, 0, 9, 1, 0, 0 },
};

static __attribute__((constructor)) void fill_headers(void)
{
	for (unsigned int byte = 0; byte < ARRAY_SIZE(headers); byte++) {
		if (headers[byte].is_tip)
			continue;
		headers[byte].keep = U64_MAX;
		headers[byte].ends_turn = byte & 1 || byte == PT_ESCAPE;
	}
}

/* The number of leading bytes that are TNTs or padding: even, and not PT_ESCAPE. */
static __always_inline unsigned int run_length(u64 word)
{
	u64 others = word ^ EACH_BYTE(PT_ESCAPE);
	/* Only the first of these is sure to be right, and only it is needed. */
	u64 escapes = (others - EACH_BYTE(1)) & ~others & EACH_BYTE(0x80);

	return __builtin_ctzll(escapes | (word & EACH_BYTE(1)) | BIT(8 * MAX_RUN)) / 8;
}

/* Appends the bits of the TNTs in @word's low @length bytes to @bits; returns their number. */
static __always_inline unsigned int gather_portably(u64 word, unsigned int length, u64 *bits)
{
	unsigned int total = 0;

	for (; length; length--, word >>= 8) {
		unsigned int payload = (u8)word >> 1, count = 31 - __builtin_clz(payload | 1);

		*bits = *bits << count | (payload & (BIT(count) - 1));
		total += count;
	}
	return total;
}

#ifdef __x86_64__
static inline __accelerated unsigned int gather_with_pext(u64 word, unsigned int length, u64 *bits)
{
	u64 run = __builtin_bswap64(_bzhi_u64(word, 8 * length));
	/* Smears each stop bit down its byte, to mark the bits below it. */
	u64 mask = run >> 1 & EACH_BYTE(0x7e);
	unsigned int count;

	mask |= mask >> 1 & EACH_BYTE(0x3e);
	mask |= mask >> 2 & EACH_BYTE(0x1e);
	mask |= mask >> 4 & EACH_BYTE(0x06);
	count = __builtin_popcountll(mask);
	*bits = *bits << count | _pext_u64(run, mask);
	return count;
}
#else
#define gather_with_pext gather_portably
#endif

static __always_inline void add_stamp(struct segment *segment, const struct pt_clock *clock,
				      u32 nr_bits, size_t nr_cues)
{
	*vec_push(&segment->stamps) =
		(struct stamp){ BIT_WIDTH * nr_bits, nr_cues, clock->ticks, clock->cycles };
}

/* Takes a CYC of one or two bytes, or none; returns its size. */
static __always_inline unsigned int take_cyc(u64 word, struct pt_clock *clock)
{
	u64 more = word >> 2 & 1;

	/* Longer ones, and one that an OVF may have cut, go the slow way. */
	if (unlikely(more & word >> 8 || (u16)(word >> 8) == PT_OVF_BYTES))
		return 0;
	pt_clock_cyc(clock, (word >> 3 & 0x1f) | ((word >> 9 & 0x7f) << 5 & -more));
	return 1 + more;
}

static __always_inline void scan(struct pt_reader *reader, const u8 *base, struct pt_clock *clock,
				 struct segment *segment, bool with_cyc,
				 unsigned int (*gather)(u64, unsigned int, u64 *))
{
	const u8 *at = reader->at, *last_turn = reader->end - MAX_TURN_SIZE;
	struct cue *cues = segment->cues.items;
	size_t *offsets = segment->offsets.items, nr_cues = segment->cues.count;
	u32 nr_bits = segment->end / BIT_WIDTH;
	u8 *out = segment->bits.items;
	u64 recent = out[nr_bits / 8] >> (8 - nr_bits % 8); /* the last bits, newest lowest */
	u64 ip = reader->last_ip;

	while (at <= last_turn) {
		u64 word = get_unaligned_le64(at);
		const struct header *header;
		unsigned int length, count;

		if (with_cyc && (word & PT_CYC_MASK) == PT_CYC_MASK) {
			length = take_cyc(word, clock);
			if (!length)
				break;
			add_stamp(segment, clock, nr_bits, nr_cues);
			at += length;
			word = get_unaligned_le64(at);
		}

		length = run_length(word);
		count = gather(word, length, &recent);
		put_unaligned_be64(recent << 1 << (63 - nr_bits % 8 - count), out + nr_bits / 8);
		nr_bits += count;
		at += length;

		header = &headers[*at];
		ip = (ip & header->keep) | (get_unaligned_le64(at + 1) & header->take);
		ip = (s64)(ip << header->extend) >> header->extend;
		cues[nr_cues].at = BIT_WIDTH * nr_bits + CUE_IS_TARGET;
		cues[nr_cues].target = ip;
		offsets[nr_cues] = at - base;
		nr_cues += header->is_tip;
		at += header->size;

		if (likely(!header->ends_turn) || (with_cyc && (*at & PT_CYC_MASK) == PT_CYC_MASK))
			continue;
		if (*at != PT_OPCODE_MTC || !clock->mtc_mask)
			break;
		pt_clock_mtc(clock, at[1]);
		add_stamp(segment, clock, nr_bits, nr_cues);
		at += 2;
	}
	reader->at = at;
	reader->last_ip = ip;
	segment->cues.count = nr_cues;
	segment->end = BIT_WIDTH * nr_bits;
}

static __accelerated void scan_accelerated(struct pt_reader *reader, const u8 *base,
					   struct pt_clock *clock, struct segment *segment)
{
	if (clock->cycles)
		scan(reader, base, clock, segment, true, gather_with_pext);
	else
		scan(reader, base, clock, segment, false, gather_with_pext);
}

void pt_scan(struct pt_reader *reader, const u8 *base, struct pt_clock *clock,
	     struct segment *segment)
{
	size_t size = reader->end - reader->at;

	if (size < MAX_TURN_SIZE)
		return;
	segment_reserve(segment, size * BITS_PER_TNT, size / MIN_TIP_SIZE + 1);
	if (cpu_is_accelerated())
		scan_accelerated(reader, base, clock, segment);
	else
		scan(reader, base, clock, segment, clock->cycles, gather_portably);
}

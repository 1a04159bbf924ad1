// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * The hot loop with AVX2 and PEXT, 64 bytes at a time.
 *
 * Which packet comes next is as unpredictable as the traced program, and where it starts depends
 * on the one before. So the packets of a window are first found all at once, as masks with one
 * bit for each byte. Then each kind is read in a loop of its own.
 */
#include "lib/base/cpu.h"
#include "lib/protocol/pt/scan.h"

#ifdef __x86_64__
#include <immintrin.h>

#define WINDOW	 64
#define HALF	 32
#define GROUP	 8 /* the bytes of one PEXT */
#define OVERHANG 8 /* read past the header of a window's last packet */
/* Packets are read for this many windows together, so that their loops seldom end. */
#define BATCH 32

#define __vector_inline static __always_inline __accelerated
/* Out of line, each loop has all the registers to itself. */
#define __vector_loop static __attribute__((noinline)) __accelerated
#define TIP(form)     ((form) << PT_IP_FORM_SHIFT | PT_OPCODE_TIP)

/* What each byte would be if it were a header. */
struct candidates {
	u64 not_tnt;
	u64 tips;
	u64 times;
	u64 size_2; /* or more; likewise the next two. All TIPs have at least 3. */
	u64 size_5;
	u64 size_7;
};

struct batch {
	const u8 *start;
	size_t size; /* whole windows */
	u32 nr_tips;
	u32 nr_times;
	/* Offsets from start. */
	u16 tips[BATCH * WINDOW / 3 + WINDOW];
	u16 times[BATCH * WINDOW + WINDOW];
	u8 bit_masks[BATCH * WINDOW];
	/* The number of bits before a byte is the sum of these two. */
	u32 bits_before_group[BATCH * WINDOW / GROUP];
	u8 bits_in_group[BATCH * WINDOW];
	/* These two give the number of TIPs before a byte. */
	u32 tips_before_window[BATCH];
	u64 tips_in_window[BATCH];
};

struct window {
	__m256i low, high;
};

__vector_inline struct window load_window(const u8 *at)
{
	return (struct window){ _mm256_loadu_si256((const void *)at),
				_mm256_loadu_si256((const void *)(at + HALF)) };
}

__vector_inline u64 top_bits(__m256i low, __m256i high)
{
	return (u32)_mm256_movemask_epi8(low) | (u64)_mm256_movemask_epi8(high) << HALF;
}

__vector_inline u64 bytes_equal(struct window window, u8 value)
{
	__m256i values = _mm256_set1_epi8((char)value);

	return top_bits(_mm256_cmpeq_epi8(window.low, values),
			_mm256_cmpeq_epi8(window.high, values));
}

__vector_inline u64 bytes_with_bit(struct window window, int bit)
{
	return top_bits(_mm256_slli_epi16(window.low, 7 - bit),
			_mm256_slli_epi16(window.high, 7 - bit));
}

/* Packets that are in neither @tips nor @times, and are not TNTs, are left to the slow path. */
__vector_inline struct candidates classify(const u8 *at, bool with_mtc, bool with_cyc)
{
	struct window window = load_window(at);
	u64 odd = bytes_with_bit(window, 0);
	struct candidates found = { .not_tnt = odd | bytes_equal(window, PT_ESCAPE) };

	found.size_7 = bytes_equal(window, TIP(PT_IP_EXTEND_48));
	found.size_5 = found.size_7 | bytes_equal(window, TIP(PT_IP_UPDATE_32));
	found.tips = found.size_5 | bytes_equal(window, TIP(PT_IP_UPDATE_16));
	found.times = with_mtc ? bytes_equal(window, PT_OPCODE_MTC) : 0;
	found.size_2 = found.tips | found.times;
	if (with_cyc) {
		u64 cycs = odd & bytes_with_bit(window, 1), more = bytes_with_bit(window, 2);
		u64 goes_on = bytes_with_bit(load_window(at + 1), 0);
		u64 maybe_cut = bytes_equal(load_window(at + 1), PT_ESCAPE) &
				bytes_equal(load_window(at + 2), PT_OVF_BYTES >> 8);

		found.times |= cycs & ~(more & (goes_on | maybe_cut));
		found.size_2 |= cycs & more;
	}
	return found;
}

/* The payload bytes of the packets at @headers, in a window that starts @skip bytes later. */
__vector_inline u64 payloads(const struct candidates *found, u64 headers, int skip)
{
	u64 pairs = (headers & found->size_5) >> skip << 3 | (headers & found->size_7) >> skip << 5;

	return (headers & found->size_2) >> skip << 1 | (headers & found->tips) >> skip << 2 |
	       pairs | pairs << 1;
}

/*
 * A candidate is a header unless it lies in the payload of another header. Each iteration corrects
 * at least the first wrong candidate. Few are needed, because payload bytes seldom look like the
 * start of a long packet.
 */
__vector_inline u64 find_headers(const struct candidates *found, u64 spilled, u64 *payload)
{
	u64 possible = found->not_tnt & ~spilled, headers = possible, earlier;

	headers = possible & ~payloads(found, headers, 0);
	headers = possible & ~payloads(found, headers, 0);
	do {
		earlier = headers;
		*payload = payloads(found, headers, 0);
		headers = possible & ~*payload;
	} while (unlikely(headers != earlier));
	return headers;
}

/* Turns each bit of @mask into a byte. */
__vector_inline __m256i expand(u32 mask)
{
	const __m256i source =
		_mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303);
	const __m256i bit = _mm256_set1_epi64x((s64)0x8040201008040201);

	return _mm256_cmpeq_epi8(_mm256_shuffle_epi8(_mm256_set1_epi32((int)mask), source) & bit,
				 bit);
}

__vector_inline __m256i look_up(__m128i table, __m256i nibbles)
{
	return _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), nibbles);
}

/* Stores the mask of each TNT's bits, and their running count within each group. */
__vector_inline void measure_tnts(__m256i bytes, u32 tnts, u8 *masks, u8 *counts)
{
	const __m128i by_high_nibble =
		_mm_setr_epi8(0, 3, 4, 4, 5, 5, 5, 5, 6, 6, 6, 6, 6, 6, 6, 6);
	const __m128i by_low_nibble = _mm_setr_epi8(0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, 2, 2, 2, 2);
	const __m128i mask_by_count = _mm_setr_epi64((__m64)0x7e3e1e0e060200LL, (__m64)0LL);
	const __m256i nibble = _mm256_set1_epi8(0xf);
	__m256i count =
		_mm256_max_epu8(look_up(by_high_nibble, _mm256_srli_epi16(bytes, 4) & nibble),
				look_up(by_low_nibble, bytes & nibble)) &
		expand(tnts);

	_mm256_storeu_si256((void *)masks, look_up(mask_by_count, count));
	count += count << 8;
	count += count << 16;
	count += count << 32;
	_mm256_storeu_si256((void *)counts, count);
}

/* Appends the offsets of @mask's few bits. Writing some extra is cheaper than a branch for each. */
__vector_inline u32 list_few_offsets(u16 *list, u64 mask, u32 start)
{
	u32 count = __builtin_popcountll(mask);

	do {
#pragma GCC unroll 4
		for (int i = 0; i < 4; i++, mask = _blsr_u64(mask))
			*list++ = start + _tzcnt_u64(mask);
	} while (mask);
	return count;
}

/* By a byte: the numbers of its set bits. */
static __v8hu bit_numbers[BIT(GROUP)];

__attribute__((constructor)) static void list_bit_numbers(void)
{
	for (size_t byte = 0; byte < ARRAY_SIZE(bit_numbers); byte++)
		for (u32 rest = byte, count = 0; rest; rest &= rest - 1)
			bit_numbers[byte][count++] = __builtin_ctz(rest);
}

/* The same for any number of bits, with no branch. */
__vector_inline u32 list_offsets(u16 *list, u64 mask, u32 start)
{
	__v8hu starts = (__v8hu){} + (u16)start;
	size_t count = 0;

#pragma GCC unroll 8
	for (int i = 0; i < WINDOW; i += GROUP, starts += GROUP) {
		size_t byte = (u8)(mask >> i);

		_mm_storeu_si128((void *)(list + count), (__m128i)(bit_numbers[byte] + starts));
		count += __builtin_popcountll(byte);
	}
	return count;
}

__vector_inline u32 position(const struct batch *batch, size_t offset)
{
	return BIT_WIDTH *
	       (batch->bits_before_group[offset / GROUP] + batch->bits_in_group[offset]);
}

__vector_inline void measure_window(struct batch *batch, size_t offset, u64 tnts)
{
	struct window window = load_window(batch->start + offset);
	u8 *masks = &batch->bit_masks[offset], *counts = &batch->bits_in_group[offset];

	measure_tnts(window.low, tnts, masks, counts);
	measure_tnts(window.high, tnts >> HALF, masks + HALF, counts + HALF);
}

/* Finds the packets of a batch, and moves the reader past. Returns whether more can follow. */
__vector_inline bool survey(struct batch *batch, struct pt_reader *reader, bool with_mtc,
			    bool with_cyc)
{
	size_t size = min((size_t)(reader->end - reader->at - OVERHANG) / WINDOW, (size_t)BATCH) *
		      WINDOW,
	       offset;
	u32 nr_tips = 0, nr_times = 0;
	u64 spilled = 0, strangers = 0;

	batch->start = reader->at;
	for (offset = 0; offset < size && !strangers; offset += WINDOW) {
		struct candidates found = classify(batch->start + offset, with_mtc, with_cyc);
		u64 payload, headers = find_headers(&found, spilled, &payload), wanted;

		strangers = headers & ~(found.tips | found.times);
		wanted = (strangers - 1) & ~strangers;
		measure_window(batch, offset, ~(headers | payload | spilled) & wanted);
		headers &= wanted;
		batch->tips_before_window[offset / WINDOW] = nr_tips;
		batch->tips_in_window[offset / WINDOW] = headers & found.tips;
		nr_tips += list_offsets(&batch->tips[nr_tips], headers & found.tips, offset);
		nr_times += (with_cyc ? list_offsets : list_few_offsets)(
			&batch->times[nr_times], headers & found.times, offset);
		spilled = payloads(&found, headers, HALF) >> HALF;
	}
	if (strangers)
		reader->at += offset - WINDOW + __builtin_ctzll(strangers);
	else
		reader->at += offset + __builtin_popcountll(spilled);
	batch->size = offset;
	batch->nr_tips = nr_tips;
	batch->nr_times = nr_times;
	return !strangers;
}

__vector_loop void take_tnts(struct batch *batch, struct segment *segment)
{
	size_t nr_groups = batch->size / GROUP;
	const u8 *start = batch->start;
	u8 *bits = segment->bits.items;
	u32 nr_bits = segment->end / BIT_WIDTH;
	u64 recent = recent_bits(bits, nr_bits);

#pragma GCC unroll 4
	for (size_t i = 0; i < nr_groups; i++) {
		u64 mask = get_unaligned_be64(&batch->bit_masks[i * GROUP]);
		unsigned int count = __builtin_popcountll(mask);

		batch->bits_before_group[i] = nr_bits;
		recent = append_bits(bits, nr_bits, recent,
				     _pext_u64(get_unaligned_be64(start + i * GROUP), mask), count);
		nr_bits += count;
	}
	segment->end = BIT_WIDTH * nr_bits;
}

/* The header has five bits of the count, and the next byte seven more if it is present. */
__vector_inline u64 cyc_count(const u8 *cyc)
{
	u32 bytes = get_le(cyc, 2);

	return _pext_u32(bytes, 0xf8 | (bytes & PT_CYC_MORE) * (0xfe00 / PT_CYC_MORE));
}

__vector_loop void take_times(const struct batch *batch, struct pt_clock *shared_clock,
			      struct segment *segment)
{
	/* A copy, so that it can live in registers. */
	struct pt_clock clock = *shared_clock;
	u32 nr_trace_events = segment->trace_events.count, count = batch->nr_times;
	const u8 *start = batch->start;
	struct timestamp *timestamps;

	if (!count)
		return;
	vec_reserve(&segment->timestamps, segment->timestamps.count + count);
	timestamps = &segment->timestamps.items[segment->timestamps.count];
	segment->timestamps.count += count;
	for (u32 i = 0; i < count; i++) {
		size_t offset = batch->times[i], window = offset / WINDOW;
		u64 earlier_tips = _bzhi_u64(batch->tips_in_window[window], offset % WINDOW);
		const u8 *packet = start + offset;
		struct timestamp timestamp = {
			.at = position(batch, offset),
			.trace_event = nr_trace_events + batch->tips_before_window[window] +
				       __builtin_popcountll(earlier_tips),
		};

		if (likely(*packet != PT_OPCODE_MTC)) {
			pt_clock_cyc(&clock, cyc_count(packet));
			timestamp.kind = TIMESTAMP_AT_NEXT;
		} else {
			pt_clock_mtc(&clock, packet[1],
				     clock.cycles &&
					     pt_follows_cyc(timestamps + i - 1, timestamp.at,
							    timestamp.trace_event));
			timestamp.kind = TIMESTAMP_PERIODIC;
		}
		timestamp.ticks = clock.ticks;
		timestamp.cycles = clock.cycles;
		timestamps[i] = timestamp;
	}
	*shared_clock = clock;
}

__vector_loop void take_tips(const struct batch *batch, struct pt_reader *reader, const u8 *base,
			     struct segment *segment)
{
	/* By the header: the bits that come from the payload, which is read as 48 with a sign. */
	static const u64 new_bits[] = { [TIP(PT_IP_UPDATE_16)] = 0xffff,
					[TIP(PT_IP_UPDATE_32)] = U32_MAX,
					[TIP(PT_IP_EXTEND_48)] = U64_MAX };
	struct trace_event *trace_events =
		&segment->trace_events.items[segment->trace_events.count];
	size_t *offsets = &segment->offsets.items[segment->trace_events.count];
	const u8 *start = batch->start;
	u32 count = batch->nr_tips;
	u64 ip = reader->last_ip;

#pragma GCC unroll 4
	for (size_t i = 0; i < count; i++) {
		size_t offset = batch->tips[i];
		u64 take = new_bits[start[offset]];
		s64 payload = (s64)get_unaligned_le64(start + offset - 1) >> 16;

		ip = (ip & ~take) | (payload & take);
		trace_events[i].at = position(batch, offset) + EVENT_IS_TARGET;
		trace_events[i].target = ip;
		offsets[i] = start - base + offset;
	}
	reader->last_ip = ip;
	segment->trace_events.count += count;
}

__vector_inline void scan(struct pt_reader *reader, const u8 *base, struct pt_clock *clock,
			  struct segment *segment, bool with_cyc)
{
	struct batch batch;

	for (bool more = true; more && reader->end - reader->at >= WINDOW + OVERHANG;) {
		more = survey(&batch, reader, clock->mtc_mask, with_cyc);
		take_tnts(&batch, segment);
		take_times(&batch, clock, segment);
		take_tips(&batch, reader, base, segment);
	}
}

__accelerated void pt_scan_avx2(struct pt_reader *reader, const u8 *base, struct pt_clock *clock,
				struct segment *segment)
{
	if (clock->cycles)
		scan(reader, base, clock, segment, true);
	else
		scan(reader, base, clock, segment, false);
}
#endif

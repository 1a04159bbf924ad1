// SPDX-License-Identifier: GPL-2.0 OR MIT
/*
 * Nearly all of a history trace is three messages: the two for an indirect branch, and a full
 * history. Two vector masks give the ends of a message's fields, and PEXT their values.
 */
#include "lib/base/cpu.h"
#include "lib/protocol/ntrace/parse.h"

#ifdef __x86_64__
#include <immintrin.h>

/* Messages between two checks that the segment has room, and is within its limits. */
#define BATCH	       256
#define WINDOW	       32
#define MAX_FIELD_SIZE 8
#define DATA_MASK      0xfcfcfcfcfcfcfcfcULL
/* A field that a message lacks ends a byte past the window, and the next is read from there. */
#define REACH (WINDOW + 1 + MAX_FIELD_SIZE)
/* Larger counts are rare, and would make a batch's headroom large. */
#define COUNT_BITS   14
#define HISTORY_BITS 32
#define BTYPE_BITS   2
#define RCODE_BITS   4

#define FIRST_BYTE(tcode) ((tcode) << NT_MARK_BITS)

/* Takes the fields of one message in turn. */
struct fields {
	const u8 *message;
	u32 ends; /* a bit for each byte that ends one */
	u32 start;
	u32 size;     /* of the last one taken; meaningless if there was none */
	u32 too_long; /* has a bit above the lowest three if any field was too long */
};

static __accelerated __always_inline u64 take_field(struct fields *fields, bool wanted)
{
	u64 bits = _pext_u64(get_unaligned_le64(fields->message + fields->start), DATA_MASK);

	fields->size = (_tzcnt_u32(fields->ends) + 1 - fields->start) & -(u32)wanted;
	fields->too_long |= fields->size - wanted;
	fields->start += fields->size;
	fields->ends &= fields->ends - wanted;
	return _bzhi_u64(bits, fields->size * NT_DATA_BITS);
}

/* A local copy of the segment's write position, so that it can stay in registers. */
struct output {
	u8 *bits;
	u32 nr_bits;
	u64 latest_bits; /* the last at the bottom */
	u32 nr_trace_events;
	struct timestamp *timestamp;
};

static __accelerated __always_inline void put_history(struct output *output, u32 history)
{
	u32 width = 31 - _lzcnt_u32(history), used = output->nr_bits % 8;

	output->latest_bits = output->latest_bits << width | _bzhi_u32(history, width);
	put_unaligned_be64(output->latest_bits << 1 << (63 - used - width),
			   output->bits + output->nr_bits / 8);
	output->nr_bits += width;
}

/* Returns whether the whole batch was taken. */
static __accelerated __always_inline bool scan_batch(struct nt_progress *progress, const bool timed)
{
	struct segment *const segment = progress->segment;
	struct trace_event *const trace_events = segment->trace_events.items;
	size_t *const offsets = segment->offsets.items;
	u32 *const distances = segment->distances.items;
	struct nt_reader reader = progress->reader;
	const u32 header_bits = NT_TCODE_BITS + reader.src_bits;
	const u8 *last_branch = progress->last_branch;
	u64 count = progress->count, spent = 0;
	struct output output = { segment->bits.items, segment->end / BIT_WIDTH, 0,
				 segment->trace_events.count,
				 segment->timestamps.items + segment->timestamps.count };
	int left = BATCH;

	output.latest_bits = output.bits[output.nr_bits / 8] >> (8 - output.nr_bits % 8);
	for (; left && reader.end - reader.at >= REACH; left--) {
		__m256i bytes = _mm256_loadu_si256((const __m256i *)reader.at);
		u32 low = _mm256_movemask_epi8(_mm256_slli_epi16(bytes, 7));
		u32 high = _mm256_movemask_epi8(_mm256_slli_epi16(bytes, 6));
		struct fields fields = { .message = reader.at, .ends = low & _blsmsk_u32(high) };
		u32 nr_fields = _mm_popcnt_u32(fields.ends) - timed;
		u64 first = take_field(&fields, true) >> header_bits, history, delta;
		u32 width = fields.size * NT_DATA_BITS;
		u8 tcode = *reader.at;

		/* The first byte with the high mark must end the message. */
		if (!(_blsi_u32(high) & low))
			break;
		if (tcode == FIRST_BYTE(NT_RESOURCE_FULL)) {
			u64 code = first & (BIT(RCODE_BITS) - 1), data = first >> RCODE_BITS;

			delta = take_field(&fields, timed);
			if (nr_fields != 1 || fields.too_long >= MAX_FIELD_SIZE || !data ||
			    code > NT_HIST_FULL || data >> (code ? HISTORY_BITS : COUNT_BITS))
				break;
			reader.ticks = nt_add_time(&reader, reader.ticks, delta);
			if (code == NT_COUNT_FULL) {
				count += data;
			} else {
				put_history(&output, data);
				if (timed)
					*output.timestamp++ = (struct timestamp){
						output.nr_bits * BIT_WIDTH, output.nr_trace_events,
						reader.ticks, TIMESTAMP_AT_LAST, 0
					};
			}
		} else {
			bool has_history = tcode == FIRST_BYTE(NT_INDIRECT_BRANCH_HIST);
			u64 address = take_field(&fields, true);
			u32 address_size = fields.size, at;

			history = take_field(&fields, has_history) | !has_history;
			delta = take_field(&fields, timed);
			if (unlikely(!(has_history | (tcode == FIRST_BYTE(NT_INDIRECT_BRANCH))) ||
				     nr_fields != 2U + has_history ||
				     fields.too_long >= MAX_FIELD_SIZE ||
				     width <= header_bits + BTYPE_BITS ||
				     first & ~((BIT(COUNT_BITS) - 1) << BTYPE_BITS) ||
				     history - 1 >= BIT(HISTORY_BITS) - 1))
				break;
			reader.address ^= nt_expand_address(&reader, address, address_size);
			reader.ticks = nt_add_time(&reader, reader.ticks, delta);
			put_history(&output, history);
			count += first >> BTYPE_BITS;
			at = output.nr_bits * BIT_WIDTH + EVENT_IS_TARGET;
			if (timed)
				*output.timestamp++ =
					(struct timestamp){ at, output.nr_trace_events,
							    reader.ticks, TIMESTAMP_AT_NEXT, 0 };
			trace_events[output.nr_trace_events] =
				(struct trace_event){ .at = at, .target = reader.address };
			offsets[output.nr_trace_events] = reader.at - progress->base;
			distances[output.nr_trace_events++] = 2 * count + EVENT_IS_TARGET;
			spent += count;
			count = 0;
			last_branch = reader.at;
		}
		reader.at += _tzcnt_u32(high) + 1;
	}
	progress->reader = reader;
	progress->count = count;
	progress->spent += spent;
	progress->last_branch = last_branch;
	segment->end = output.nr_bits * BIT_WIDTH;
	segment->trace_events.count = output.nr_trace_events;
	segment->timestamps.count = output.timestamp - segment->timestamps.items;
	return !left;
}

static __accelerated void scan_accelerated(struct nt_progress *progress)
{
	struct segment *segment = progress->segment;

	do {
		if (!nt_has_headroom(progress, BATCH * BIT(COUNT_BITS), (u64)BATCH * HISTORY_BITS))
			return;
		segment_reserve(segment, (size_t)BATCH * HISTORY_BITS, BATCH);
		vec_reserve(&segment->timestamps, segment->timestamps.count + BATCH);
	} while (progress->timed ? scan_batch(progress, true) : scan_batch(progress, false));
}

void nt_scan(struct nt_progress *progress)
{
	if (cpu_is_accelerated())
		scan_accelerated(progress);
}
#else
void nt_scan(struct nt_progress *progress)
{
}
#endif

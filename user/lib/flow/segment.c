// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/flow/segment.h"

void segment_clear(struct segment *segment)
{
	segment->end = 0;
	segment->cues.count = 0;
	segment->signals.count = 0;
	segment->stamps.count = 0;
	segment->owners.count = 0;
	segment->measured = false;
	segment->timed = false;
	segment->cycles = 0;
	segment->clock_problems = 0;
	segment_reserve(segment, 0, 0);
	put_unaligned_be64(0, segment->bits.items);
}

void segment_free(struct segment *segment)
{
	vec_free(&segment->bits);
	vec_free(&segment->cues);
	vec_free(&segment->offsets);
	vec_free(&segment->signals);
	vec_free(&segment->stamps);
	vec_free(&segment->owners);
	vec_free(&segment->distances);
}

void segment_reserve(struct segment *segment, size_t bits, size_t cues)
{
	vec_reserve(&segment->bits, (segment->end / BIT_WIDTH + bits) / 8 + SEGMENT_BITS_SLACK);
	vec_reserve(&segment->cues, segment->cues.count + cues);
	vec_reserve(&segment->offsets, segment->cues.count + cues);
	if (segment->measured)
		vec_reserve(&segment->distances, segment->cues.count + cues);
}

void segment_add_bits(struct segment *segment, u64 value, unsigned int count)
{
	unsigned int used = segment->end / BIT_WIDTH % 8;
	u8 *last;

	segment_reserve(segment, count, 0);
	last = &segment->bits.items[segment->end / BIT_WIDTH / 8];
	value = (u64)(*last >> (8 - used)) << count | (value & (BIT(count) - 1));
	put_unaligned_be64(value << 1 << (63 - used - count), last);
	segment->end += BIT_WIDTH * count;
}

static void add_cue(struct segment *segment, size_t offset, struct cue cue)
{
	segment_reserve(segment, 0, 1);
	segment->offsets.items[segment->cues.count] = offset;
	segment->cues.items[segment->cues.count++] = cue;
}

void segment_add_target(struct segment *segment, size_t offset, u64 target)
{
	add_cue(segment, offset,
		(struct cue){ .at = segment->end + CUE_IS_TARGET, .target = target });
}

struct signal *segment_add_signal(struct segment *segment, size_t offset, enum signal_kind kind,
				  enum code_mode mode)
{
	add_cue(segment, offset,
		(struct cue){ .at = segment->end, .signal = segment->signals.count });
	*vec_push(&segment->signals) = (struct signal){ .kind = kind, .mode = mode };
	return vec_last(&segment->signals);
}

void segment_add_stamp(struct segment *segment, enum stamp_kind kind, u64 ticks, u64 cycles)
{
	struct stamp stamp = { segment->end, segment->cues.count, ticks, kind, cycles };

	*vec_push(&segment->stamps) = stamp;
}

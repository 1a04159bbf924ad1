// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/flow/segment.h"

const struct rule_facts rule_facts[NR_RULES] = {
	[RULES_TNT] = { .kinds_with_bit = BIT(BRANCH_CONDITIONAL) | BIT(BRANCH_RETURN) },
	[RULES_DISTANCES] = { BIT(BRANCH_CONDITIONAL), .has_distances = true,
			      .may_omit_targets = true },
	[RULES_ATOMS] = { KINDS_WITH_ATOM, .may_omit_targets = true, .bits_fit_most_code = true },
};

void segment_clear(struct segment *segment)
{
	segment->end = 0;
	segment->trace_events.count = 0;
	segment->controls.count = 0;
	segment->timestamps.count = 0;
	segment->owners.count = 0;
	segment->rules = RULES_TNT;
	segment->has_high_kernel = false;
	segment->timed = false;
	segment->cycles = 0;
	segment->clock_problems = 0;
	segment_reserve(segment, 0, 0);
	put_unaligned_be64(0, segment->bits.items);
}

void segment_free(struct segment *segment)
{
	vec_free(&segment->bits);
	vec_free(&segment->trace_events);
	vec_free(&segment->offsets);
	vec_free(&segment->controls);
	vec_free(&segment->timestamps);
	vec_free(&segment->owners);
	vec_free(&segment->distances);
}

void segment_reserve(struct segment *segment, size_t bits, size_t trace_events)
{
	vec_reserve(&segment->bits, (segment->end / BIT_WIDTH + bits) / 8 + SEGMENT_BITS_SLACK);
	vec_reserve(&segment->trace_events, segment->trace_events.count + trace_events);
	vec_reserve(&segment->offsets, segment->trace_events.count + trace_events);
	/* The fast path reads one too many. */
	if (has_distances(segment))
		vec_reserve(&segment->distances, segment->trace_events.count + trace_events + 1);
}

void segment_add_bits(struct segment *segment, u64 value, unsigned int count)
{
	u32 nr_bits = segment->end / BIT_WIDTH;

	segment_reserve(segment, count, 0);
	append_bits(segment->bits.items, nr_bits, recent_bits(segment->bits.items, nr_bits),
		    value & (BIT(count) - 1), count);
	segment->end += BIT_WIDTH * count;
}

static void add_trace_event(struct segment *segment, size_t offset, struct trace_event trace_event)
{
	segment_reserve(segment, 0, 1);
	segment->offsets.items[segment->trace_events.count] = offset;
	segment->trace_events.items[segment->trace_events.count++] = trace_event;
}

void segment_add_target(struct segment *segment, size_t offset, u64 target)
{
	add_trace_event(
		segment, offset,
		(struct trace_event){ .at = segment->end + EVENT_IS_TARGET, .target = target });
}

struct control_event *segment_add_control(struct segment *segment, size_t offset,
					  enum control_kind kind, enum code_mode mode)
{
	add_trace_event(
		segment, offset,
		(struct trace_event){ .at = segment->end, .control = segment->controls.count });
	*vec_push(&segment->controls) = (struct control_event){ .kind = kind, .mode = mode };
	return vec_last(&segment->controls);
}

void segment_add_timestamp(struct segment *segment, enum timestamp_kind kind, u64 ticks, u64 cycles)
{
	struct timestamp timestamp = { segment->end, segment->trace_events.count, ticks, kind,
				       cycles };

	*vec_push(&segment->timestamps) = timestamp;
}

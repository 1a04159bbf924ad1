// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/flow/deferral.h"

/* Far more targets than any processor holds back. */
#define MAX_DEFERRED 64
#define MAX_TNT_BITS 47

static u32 position(const struct trace_event *trace_event)
{
	return trace_event->at & ~EVENT_IS_TARGET;
}

/* Deferred TIPs may stay pending across a target or a note; other events flush them. */
static bool lets_targets_wait(const struct segment *segment, const struct trace_event *trace_event)
{
	const struct control_event *control =
		is_target(trace_event) ? NULL : &segment->controls.items[trace_event->control];

	return !control || (control->kind == CONTROL_NOTE && !control->has_ip);
}

/* The number of bits in the last TNT between the trace event @before and the next one. */
static u32 last_packet_bits(const struct flow_worker *worker, const struct trace_event *before)
{
	const struct segment *segment = &worker->segment;
	const size_t *offset = &segment->offsets.items[before - segment->trace_events.items];
	struct span between = { worker->chunk->span.stream, offset[0], offset[1] };
	u32 count = (position(before + 1) - position(before)) / BIT_WIDTH;
	size_t last = worker->chunk->protocol->find_bit(between, count - 1);
	u32 low = 1, high = min(count, (u32)MAX_TNT_BITS);

	while (low < high) {
		u32 middle = (low + high + 1) / 2;

		if (worker->chunk->protocol->find_bit(between, count - middle) == last)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

static u32 find_most(const struct flow_worker *worker, const struct trace_event *target)
{
	const struct trace_event *before = target - 1;

	/* The loop cannot run off the array, because every segment begins with a sync event. */
	for (; position(before) == position(target); before--)
		if (!lets_targets_wait(&worker->segment, before) || target - before > MAX_DEFERRED)
			return 0;
	/* A TIP is deferred only if the TNT already has a bit, so the first bit is in order. */
	return last_packet_bits(worker, before) - 1;
}

u32 most_deferred_bits(struct deferral_cache *cache, const struct flow_worker *worker,
		       const struct trace_event *target)
{
	typeof(*cache->entries) *entry =
		&cache->entries[(target - worker->segment.trace_events.items) %
				DEFERRAL_CACHE_SIZE];
	const struct protocol *protocol = worker->chunk->protocol;

	if (!protocol->may_defer || !protocol->may_defer(worker->chunk->span.stream))
		return 0;
	if (entry->target != target) {
		entry->target = target;
		entry->most = find_most(worker, target);
	}
	return entry->most;
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
/* Calls that are only partly in the trace. Their duration is unknown, but that part may be slow. */

#include "tools/analysis/latency.h"

static int order_ends(const void *left, const void *right)
{
	const struct thread_end *a = left, *b = right;

	return compare(a->tid, b->tid) ?: compare(a->time, b->time);
}

void partial_calls_end_trace(struct partial_calls *calls, const struct timeline *timeline)
{
	calls->last_time = timeline->totals.last_time;
	vec_for_each(event, &timeline->trace->capture.events)
		if (event->kind == SIDEBAND_EXIT || event->kind == SIDEBAND_EXEC)
			*vec_push(&calls->ends) = (struct thread_end){ event->tid, event->time };
	vec_sort(&calls->ends, order_ends);
}

/* A thread that waits runs nothing, so its own clock stops short of the end of the trace. */
static u64 time_until_end(const struct partial_calls *calls, const struct call_stack *stack)
{
	struct thread_end now = { stack->now.thread->tid, top_frame(stack)->entered.time };
	size_t next = vec_partition_point(&calls->ends, item, order_ends(item, &now) <= 0);
	u64 end = calls->last_time;

	if (next < calls->ends.count && calls->ends.items[next].tid == now.tid)
		end = min(end, calls->ends.items[next].time);
	return end - min(end, stack->counters.time);
}

/* The order in which calls end depends on how far threads run ahead, and so must not decide. */
static bool goes_before(const struct partial_call *a, const struct partial_call *b)
{
	return (compare(b->length, a->length)	    ?:
			compare(a->start, b->start) ?:
						      compare(a->thread->id, b->thread->id)) < 0;
}

void partial_calls_add(struct partial_calls *calls, const struct call_stack *stack, bool by_time)
{
	const struct frame *frame = top_frame(stack);
	size_t rank = min(calls->lengths.count, (u64)MAX_LONGEST_PARTS);
	struct partial_call call = {
		.missing = is_call(frame) ? MISSING_END : MISSING_START,
		.thread = stack->now.thread,
		.start = frame->entered.time,
		.length = by_time ? top_cost(stack).time : top_cost(stack).instructions,
	};

	if (stack->frames.count <= stack->nr_doubtful)
		call.missing = MISSING_MIDDLE;
	else if (by_time && call.thread->tid)
		call.length += time_until_end(calls, stack);
	distribution_add(&calls->lengths, call.length);
	for (; rank && goes_before(&call, &calls->longest[rank - 1]); rank--)
		if (rank < MAX_LONGEST_PARTS)
			calls->longest[rank] = calls->longest[rank - 1];
	if (rank < MAX_LONGEST_PARTS)
		calls->longest[rank] = call;
}

void partial_calls_free(struct partial_calls *calls)
{
	vec_free(&calls->lengths.tallies);
	vec_free(&calls->ends);
}

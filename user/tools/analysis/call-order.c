// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "tools/analysis/call-order.h"

static void remove_numbered(struct call_queue *queue)
{
	queue->calls.count -= queue->head;
	memmove(queue->calls.items, queue->calls.items + queue->head,
		queue->calls.count * sizeof(*queue->calls.items));
	queue->nr_removed += queue->head;
	queue->head = 0;
}

struct call_ticket call_order_add(struct call_order *order, size_t stream, u64 time,
				  const struct measured_call *call)
{
	struct call_queue *queue = vec_slot(&order->by_stream, stream);

	if (queue->head > queue->calls.count / 2)
		remove_numbered(queue);
	if (queue->head == queue->calls.count)
		heap_push(&order->heads, time, stream);
	*vec_push(&queue->calls) = (struct waiting_call){ time, .call = *call };
	return (struct call_ticket){ stream, queue->nr_removed + queue->calls.count - 1 };
}

struct waiting_call *call_order_find(struct call_order *order, struct call_ticket ticket)
{
	struct call_queue *queue = &order->by_stream.items[ticket.stream];

	return &queue->calls.items[ticket.index - queue->nr_removed];
}

u64 call_order_next(struct call_order *order, struct heap_entry horizon, struct waiting_call *next)
{
	struct call_queue *queue;
	size_t stream;

	if (!heap_first(&order->heads) || heap_before(horizon, *heap_first(&order->heads)))
		return 0;
	stream = heap_pop(&order->heads).index;
	queue = &order->by_stream.items[stream];
	*next = queue->calls.items[queue->head++];
	if (queue->head < queue->calls.count) {
		heap_push(&order->heads, queue->calls.items[queue->head].time, stream);
	} else {
		remove_numbered(queue);
		vec_free(&queue->calls);
	}
	return ++order->nr_numbered;
}

void call_order_free(struct call_order *order)
{
	vec_free_each(&order->by_stream, queue, vec_free(&queue->calls));
	vec_free(&order->heads.entries);
}

// SPDX-License-Identifier: GPL-2.0 OR MIT
#include "lib/protocol/etm/speculation.h"

/* Far more than any core has in flight. It bounds the work of a cancel. */
#define MAX_QUEUED 1024

#define TRCIDR0_TRANSACTION_IS_NOT_P0 BIT(30)

/* An atom packet without atoms stands for an element from before the sync point. */
static const struct etm_packet unseen = { .kind = ETM_ATOM };

static bool is_p0(const struct etm_speculation *speculation, const struct etm_packet *packet)
{
	if (packet->kind == ETM_TRANSACTION_START)
		return !(speculation->settings->trcidr0 & TRCIDR0_TRANSACTION_IS_NOT_P0);
	return packet->kind == ETM_ATOM || packet->kind == ETM_EXCEPTION || packet->kind == ETM_Q ||
	       packet->kind == ETM_SOURCE_ADDRESS;
}

static bool survives_cancel(const struct etm_packet *packet)
{
	return BIT(packet->kind) & (BIT(ETM_ASYNC) | BIT(ETM_TRACE_INFO) | BIT(ETM_TIMESTAMP) |
				    BIT(ETM_EVENT) | BIT(ETM_INSTRUMENTATION));
}

/* Delivers the oldest @count P0 elements, and all that then precedes the next one. */
static void commit(struct etm_speculation *speculation, u32 count)
{
	__auto_type queue = &speculation->queue;

	for (; speculation->first < queue->count; speculation->first++) {
		const struct etm_packet *packet = &queue->items[speculation->first];

		if (is_p0(speculation, packet)) {
			if (!count--)
				break;
			speculation->depth--;
		}
		if (packet->kind != ETM_ATOM || packet->nr_atoms)
			speculation->deliver(speculation, packet);
	}
	if (speculation->first && 2 * speculation->first >= queue->count) {
		queue->count -= speculation->first;
		memmove(queue->items, queue->items + speculation->first,
			queue->count * sizeof(*queue->items));
		speculation->first = 0;
	}
}

static void push(struct etm_speculation *speculation, struct etm_packet packet)
{
	*vec_push(&speculation->queue) = packet;
	speculation->depth += is_p0(speculation, &packet);
}

/* Where the @count newest P0 elements begin. */
static size_t find_newest(const struct etm_speculation *speculation, u32 count)
{
	size_t at = speculation->queue.count;

	while (count && at > speculation->first)
		count -= is_p0(speculation, &speculation->queue.items[--at]);
	return at;
}

static void cancel(struct etm_speculation *speculation, u32 count)
{
	struct etm_packet *packets = speculation->queue.items;
	size_t kept = find_newest(speculation, count);

	for (size_t at = kept; at < speculation->queue.count; at++)
		if (survives_cancel(&packets[at]))
			packets[kept++] = packets[at];
	speculation->queue.count = kept;
	speculation->depth -= min(count, speculation->depth);
}

/* Inverts the newest atom. The addresses after it were on the mispredicted path, so drop them. */
static void mispredict(struct etm_speculation *speculation)
{
	struct etm_packet *packets = speculation->queue.items;
	size_t at = find_newest(speculation, 1);

	if (!speculation->depth || packets[at].kind != ETM_ATOM)
		return;
	packets[at].atoms ^= 1;
	for (; at < speculation->queue.count; at++)
		if (packets[at].kind == ETM_ADDRESS)
			packets[at].has_address = false;
}

/*
 * Sets the depth from a Trace Info packet, so that it is the same whether parsing began at this
 * sync point or earlier.
 */
static void set_depth(struct etm_speculation *speculation, u32 depth)
{
	depth = min(depth, (u32)MAX_QUEUED);
	commit(speculation, speculation->depth - min(speculation->depth, depth));
	while (speculation->depth < depth)
		push(speculation, unseen);
}

bool etm_speculate(struct etm_speculation *speculation, const struct etm_packet *packet)
{
	u32 most = min(speculation->settings->trcidr8, (u64)MAX_QUEUED);

	for (u32 left = packet->nr_atoms; left--;)
		push(speculation, (struct etm_packet){ .offset = packet->offset,
						       .kind = ETM_ATOM,
						       .nr_atoms = 1,
						       .atoms = packet->atoms >> left & 1 });
	switch (packet->kind) {
	case ETM_ATOM:
		break;
	case ETM_COMMIT:
	case ETM_CYCLE_COUNT:
		speculation->has_resolved |= packet->elements > 0;
		commit(speculation, packet->elements);
		speculation->deliver(speculation, packet);
		break;
	case ETM_CANCEL:
	case ETM_MISPREDICT:
		if ((u64)packet->elements + packet->mispredicts > speculation->depth)
			return false;
		speculation->has_resolved = true;
		cancel(speculation, packet->elements);
		if (packet->mispredicts)
			mispredict(speculation);
		break;
	case ETM_DISCARD:
		etm_abandon(speculation);
		speculation->deliver(speculation, packet);
		break;
	case ETM_TRACE_INFO:
		speculation->has_resolved = packet->elements;
		set_depth(speculation, packet->elements);
		push(speculation, *packet);
		break;
	default:
		push(speculation, *packet);
	}
	commit(speculation, speculation->depth - min(speculation->depth, most));
	while (speculation->queue.count - speculation->first > 2UL * MAX_QUEUED)
		commit(speculation, 1);
	return true;
}

bool etm_is_stalled(const struct etm_speculation *speculation, size_t *offset)
{
	if (!speculation->depth || speculation->has_resolved)
		return false;
	*offset = speculation->queue.items[speculation->first].offset;
	return true;
}

void etm_abandon(struct etm_speculation *speculation)
{
	cancel(speculation, speculation->depth);
	commit(speculation, 0);
}

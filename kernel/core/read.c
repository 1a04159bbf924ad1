// SPDX-License-Identifier: GPL-2.0
/* SIMPLE_PT_READ: tells a reader which part of a ring to read next.  See also stream.c. */
#include <linux/cpu.h>

#include "core/cpu.h"
#include "core/freeze.h"
#include "core/trace.h"

struct reading {
	struct spt_ring *ring;
	struct simple_pt_read *read;
};

/* Context: interrupts off, while the ring's CPU is not tracing. */
static void close_gap_if_reached(void *data)
{
	const struct reading *reading = data;
	struct simple_pt_read *read = reading->read;
	struct spt_ring *ring = reading->ring;

	if (!ring->loss || ring->consumed != ring->buffer->written)
		return;
	read->loss = ring->loss | (ring->spill->laps_unknown ? SIMPLE_PT_LOSS_UNCOUNTED : 0);
	read->lost = ring->spill->written - ring->spilled;
	ring->spilled = ring->spill->written;
	ring->spill->laps_unknown = false;
	WRITE_ONCE(ring->loss, 0);
}

static void interrupt_cpu(struct spt_ring *ring, struct simple_pt_read *read)
{
	struct reading reading = { ring, read };

	cpus_read_lock();
	spt_cpu_interrupt(read->cpu, close_gap_if_reached, &reading);
	cpus_read_unlock();
}

static u64 end_of(struct spt_ring *ring)
{
	/* Pairs with the hardware's disable(). */
	return smp_load_acquire(&ring->buffer->written);
}

static void read_stream(struct spt_ring *ring, struct simple_pt_read *read)
{
	read->start = max(read->position, ring->consumed);
	/* Pairs with spt_stream_aim(): the reader has finished before the hardware overwrites. */
	smp_store_release(&ring->consumed, read->start);
	if ((read->flags & SIMPLE_PT_READ_FLUSH) ||
	    (READ_ONCE(ring->loss) && read->start == end_of(ring)))
		interrupt_cpu(ring, read);
	read->end = end_of(ring);
}

static void read_overwriting(struct spt_ring *ring, struct simple_pt_read *read)
{
	if ((read->flags & SIMPLE_PT_READ_FLUSH) && ring->nr_cpus > 1) {
		/* A shared ring is up to date only when none of its CPUs traces. */
		spt_pause();
		spt_resume();
	} else if (read->flags & SIMPLE_PT_READ_FLUSH) {
		interrupt_cpu(ring, read);
	}
	read->end = end_of(ring);
	read->start = max(read->position, read->end - min(read->end, ring->buffer->size));
	read->lost = read->start - read->position;
	if (read->lost)
		read->loss = SIMPLE_PT_LOSS_OVERWRITTEN |
			     (ring->buffer->laps_unknown ? SIMPLE_PT_LOSS_UNCOUNTED : 0);
}

/* The caller holds trace.c's mutex. */
int spt_read(struct spt_ring *ring, struct simple_pt_read *read)
{
	if ((read->flags & ~SIMPLE_PT_READ_FLUSH) || read->position > end_of(ring))
		return -EINVAL;
	read->loss = 0;
	read->lost = 0;
	if (ring->spill)
		read_stream(ring, read);
	else
		read_overwriting(ring, read);
	return 0;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Handing trace to a reader while more is made.
 *
 * A stream never overwrites what has not been read.  When its ring is nearly full, or trace goes
 * missing for another reason, a gap opens: the CPU goes on in the spill buffer, which nobody reads
 * but which counts the bytes.  The gap closes when the reader has come to it.  So a ring has one
 * gap at most, always at its end, and losses need no queue that could itself overflow.
 */
#include <linux/cpu.h>
#include <linux/irq_work.h>

#include "core.h"

static DECLARE_WAIT_QUEUE_HEAD(readers);

static void on_wake_work(struct irq_work *work)
{
	wake_up_interruptible_all(&readers);
}

static DEFINE_IRQ_WORK(wake_work, on_wake_work);

/* Any context. */
void spt_wake_readers(void)
{
	/* Its barrier pairs with spt_stream_poll(). */
	if (wq_has_sleeper(&readers))
		irq_work_queue(&wake_work);
}

void spt_stream_exit(void)
{
	irq_work_sync(&wake_work);
}

static bool needs_reader(const struct spt_ring *ring)
{
	u64 unread = READ_ONCE(ring->buffer->written) - READ_ONCE(ring->consumed);

	return ring->spill &&
	       (READ_ONCE(ring->loss) || unread >= ring->buffer->size / SPT_SERVICES_PER_LAP);
}

/* This and the next two run on the ring's CPU while it is disabled, in any context. */
void spt_stream_note_progress(const struct spt_ring *ring)
{
	if (needs_reader(ring))
		spt_wake_readers();
}

void spt_stream_note_loss(struct spt_ring *ring, u64 reasons)
{
	if (!ring->spill)
		return;
	WRITE_ONCE(ring->loss, ring->loss | reasons);
	spt_wake_readers();
}

/* Decides where the next stretch goes, and how far. */
void spt_stream_aim(struct spt_ring *ring, struct spt_stretch *stretch)
{
	struct spt_buffer *buffer = ring->buffer;
	size_t region_size = spt_region_size(buffer);
	u64 limit;

	stretch->buffer = buffer;
	stretch->limit = 0;
	if (!ring->spill)
		return;

	/* Pairs with read_stream(). */
	limit = round_down(smp_load_acquire(&ring->consumed) + buffer->size, region_size);
	/* The last region is for the trace that is made while an interrupt is on its way. */
	if (!ring->loss && buffer->written + region_size < limit) {
		stretch->limit = limit;
		return;
	}
	stretch->buffer = ring->spill;
	if (!ring->loss)
		spt_stream_note_loss(ring, SIMPLE_PT_LOSS_FULL);
}

struct reading {
	struct spt_ring *ring;
	struct simple_pt_read *read;
};

/* Runs while the ring is still, with interrupts off. */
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
int spt_stream_read(struct spt_ring *ring, struct simple_pt_read *read)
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

__poll_t spt_stream_poll(struct file *file, poll_table *table)
{
	struct spt_view view;
	__poll_t events = 0;
	unsigned int cpu;

	poll_wait(file, &readers, table);
	/* Pairs with spt_wake_readers(). */
	smp_mb();

	spt_trace_view(&view);
	if (view.flags & SIMPLE_PT_STATUS_FROZEN)
		events |= EPOLLPRI;
	for_each_possible_cpu(cpu) {
		const struct spt_ring *ring = spt_rings_find(view.rings, cpu);

		if (ring && needs_reader(ring))
			events |= EPOLLIN | EPOLLRDNORM;
	}
	spt_rings_put(view.rings);
	return events;
}

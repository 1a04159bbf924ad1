// SPDX-License-Identifier: GPL-2.0
/*
 * Streams: rings that are read while the trace runs.
 *
 * A stream never overwrites unread trace.  When its ring is nearly full, or trace is lost for
 * another reason, a gap begins: the CPU then writes to the spill buffer, which nobody reads and
 * which only counts the lost bytes.  The gap ends when the reader has read everything before it.
 * So a ring has one gap at most, always at its end, and losses need no queue that could itself
 * overflow.
 */
#include <linux/irq_work.h>

#include "core/ring.h"

static DECLARE_WAIT_QUEUE_HEAD(readers);
/* A reader has called poll() since the last wakeup. */
static atomic_t has_polled;

static void on_wake_work(struct irq_work *work)
{
	wake_up_interruptible_all(&readers);
}

static DEFINE_IRQ_WORK(wake_work, on_wake_work);

/*
 * A reader stays on the queue until it runs, so each poll() gets only one wakeup.  Otherwise a stop
 * trigger on the wakeup's path would ask for the next one, and the CPU would do nothing else.
 * Context: any.
 */
void spt_wake_readers(void)
{
	/* The barrier in wq_has_sleeper() pairs with spt_stream_wait(). */
	if (wq_has_sleeper(&readers) && atomic_read(&has_polled) && atomic_xchg(&has_polled, 0))
		irq_work_queue(&wake_work);
}

/* poll() calls this before it looks at the rings. */
void spt_stream_wait(struct file *file, poll_table *table)
{
	poll_wait(file, &readers, table);
	atomic_set(&has_polled, 1);
	/* Pairs with spt_wake_readers(). */
	smp_mb();
}

void spt_stream_exit(void)
{
	irq_work_sync(&wake_work);
}

/* Context: any. */
bool spt_stream_needs_reader(const struct spt_ring *ring)
{
	u64 unread = READ_ONCE(ring->buffer->written) - READ_ONCE(ring->consumed);

	return ring->spill &&
	       (READ_ONCE(ring->loss) || unread >= ring->buffer->size / SPT_SERVICES_PER_LAP);
}

/* Context: any, on the ring's CPU while its trace is disabled. */
void spt_stream_note_progress(const struct spt_ring *ring)
{
	if (spt_stream_needs_reader(ring))
		spt_wake_readers();
}

/* Begins a gap, or adds to its @reasons.  Context: as for spt_stream_note_progress(). */
void spt_stream_note_loss(struct spt_ring *ring, u64 reasons)
{
	if (!ring->spill)
		return;
	WRITE_ONCE(ring->loss, ring->loss | reasons);
	spt_wake_readers();
}

/*
 * Chooses the buffer for the next stretch, and the position at which that must stop.
 * Context: as for spt_stream_note_progress().
 */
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
	/* Keep one region free for the trace that is written until the interrupt arrives. */
	if (!ring->loss && buffer->written + region_size < limit) {
		stretch->limit = limit;
		return;
	}
	stretch->buffer = ring->spill;
	if (!ring->loss)
		spt_stream_note_loss(ring, SIMPLE_PT_LOSS_FULL);
}

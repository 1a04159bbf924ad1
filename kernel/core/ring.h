/* SPDX-License-Identifier: GPL-2.0 */
/* Rings, the buffers that they consist of, and streams. */
#ifndef SPT_RING_H
#define SPT_RING_H

#include <linux/kref.h>
#include <linux/poll.h>

#include "core/core.h"

struct spt_setup;

/**
 * struct spt_ring - one CPU's trace.  While that CPU is armed, it alone writes here; but CPUs that
 *	share a sink share a ring, which is never a stream.
 * @buffer: what readers map
 * @spill: only for streams: takes the trace that @buffer has no room for, so that it is counted
 * @consumed: the position before which a stream's reader is done; written by the reader
 * @loss: SIMPLE_PT_LOSS_*: a stream has a gap at its end, not yet reported to the reader
 * @spilled: bytes in @spill that have been reported to the reader
 * @interruptions: see struct simple_pt_status
 * @errors: see struct simple_pt_status
 * @overflows: see struct simple_pt_status
 * @control: see struct simple_pt_status
 * @nr_cpus: how many CPUs share this ring
 * @halted: the CPU has run into a stop range
 */
struct spt_ring {
	struct spt_buffer *buffer;
	struct spt_buffer *spill;
	u64 consumed;
	u64 loss;
	u64 spilled;
	u64 interruptions;
	u64 errors;
	u64 overflows;
	u64 control;
	unsigned int nr_cpus;
	bool halted;
};

/* A ring for each chosen CPU.  One is added when a CPU comes online, and none is ever removed. */
struct spt_rings {
	struct kref users;
	struct spt_ring *of_cpu[];
};

/* buffer.c */
struct spt_buffer *spt_buffer_create(u64 size, bool single_range, unsigned int cpu);
void spt_buffer_free(struct spt_buffer *buffer);
void spt_buffer_zero(struct spt_buffer *buffer);
int spt_buffer_map(const struct spt_buffer *buffer, struct vm_area_struct *vma);

/* ring.c */
struct spt_rings *spt_rings_create(const struct spt_setup *setup, struct simple_pt_refusal *why);
int spt_rings_add_cpu(struct spt_rings *rings, const struct spt_setup *setup, unsigned int cpu,
		      struct simple_pt_refusal *why);
bool spt_rings_interchangeable(const struct spt_setup *one, const struct spt_setup *other);
bool spt_rings_are_none(const struct spt_rings *rings);
void spt_rings_put(struct spt_rings *rings);
void spt_rings_empty(struct spt_rings *rings);
struct spt_ring *spt_rings_find(struct spt_rings *rings, u64 cpu);

/* stream.c */
void spt_stream_aim(struct spt_ring *ring, struct spt_stretch *stretch);
void spt_stream_note_loss(struct spt_ring *ring, u64 reasons);
void spt_stream_note_progress(const struct spt_ring *ring);
bool spt_stream_needs_reader(const struct spt_ring *ring);
void spt_stream_wait(struct file *file, poll_table *table);
void spt_wake_readers(void);
void spt_stream_exit(void);

#endif

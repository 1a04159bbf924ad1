/* SPDX-License-Identifier: GPL-2.0 */
/* All that the core and a kind of trace hardware know of each other. */
#ifndef SPT_HARDWARE_H
#define SPT_HARDWARE_H

#include <linux/mm.h>

#include "simple-pt.h"

#define SPT_MAX_REGION_SIZE ((u64)MAX_ORDER_NR_PAGES << PAGE_SHIFT)

/**
 * struct spt_ring - the memory that one CPU traces into
 * @size: in bytes
 * @written: bytes produced up to the latest disable; modulo @size, where the next one goes
 * @laps_unknown: @written may be short by a multiple of @size
 * @interruptions: see struct simple_pt_status
 * @errors: see struct simple_pt_status
 * @control: see struct simple_pt_status
 * @hardware_data: belongs to the hardware's attach_ring()
 * @order: each region is 2^@order pages, and aligned to its size
 * @nr_regions: entries in @regions
 * @regions: the first page of each
 *
 * While a trace runs, only the ring's own CPU changes the counters, with interrupts off.
 */
struct spt_ring {
	u64 size;
	u64 written;
	bool laps_unknown;
	u64 interruptions;
	u64 errors;
	u64 control;
	void *hardware_data;
	unsigned int order;
	unsigned int nr_regions;
	struct page *regions[];
};

static inline size_t spt_region_size(const struct spt_ring *ring)
{
	return PAGE_SIZE << ring->order;
}

/**
 * struct spt_hardware - the operations of one kind of trace hardware
 * @probe: Returns 0 if this machine has the hardware, or else the result of spt_refuse().
 *	May sleep.
 * @read_caps: Describes the calling CPU, or returns an error if it cannot trace.  The core
 *	checks every configuration against the result.  Runs bound to that CPU.
 * @attach_ring: Prepares a ring for the CPU that @caps describes.  May sleep.
 * @detach_ring: Undoes @attach_ring, for a ring that is not enabled.  May sleep.
 * @in_use: Tells whether the calling CPU is tracing, for anyone.  Interrupts are off.
 * @enable: Starts the calling CPU, which is not in use, at the ring's position.  The trace goes
 *	on with a point that a decoder can start from, and with a timestamp if those are on.
 *	Interrupts are off, and scheduler locks may be held.
 * @disable: Undoes @enable, leaving the hardware as it was found.  Makes the trace visible to
 *	all CPUs, then updates the ring's counters.  Same context as @enable.
 */
struct spt_hardware {
	int (*probe)(struct simple_pt_refusal *why);
	int (*read_caps)(struct simple_pt_caps *caps);
	int (*attach_ring)(struct spt_ring *ring, const struct simple_pt_caps *caps);
	void (*detach_ring)(struct spt_ring *ring);
	bool (*in_use)(void);
	void (*enable)(struct spt_ring *ring, const struct simple_pt_config *config);
	void (*disable)(struct spt_ring *ring);
};

/* Defined by the one hardware folder that Kbuild picks for the architecture. */
extern const struct spt_hardware spt_hardware;

/* Puts the reason for @error into words, and returns @error.  Any context. */
__printf(3, 4) int spt_refuse(struct simple_pt_refusal *why, int error, const char *format, ...);

#endif

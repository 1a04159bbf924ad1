/* SPDX-License-Identifier: GPL-2.0 */
/* The interface between the core and a hardware back end. */
#ifndef SPT_HARDWARE_H
#define SPT_HARDWARE_H

#include <linux/mm.h>

#include "simple-pt.h"

#define SPT_MAX_REGION_SIZE ((u64)MAX_ORDER_NR_PAGES << PAGE_SHIFT)

/* The hardware interrupts about this often in each pass through a ring. */
#define SPT_SERVICES_PER_LAP 8

/* The number of bytes that is enough to recognise a sync point. */
#define SPT_SYNC_WINDOW 16

/* A part of a buffer that is physically contiguous, and aligned to its size. */
struct spt_region {
	u8 *bytes;
	phys_addr_t address;
};

/**
 * struct spt_buffer - a circular buffer that the hardware writes
 * @size: in bytes
 * @written: bytes produced up to the latest disable; modulo @size, where the next one goes
 * @laps_unknown: @written may be short by a multiple of @size
 * @single_range: see SIMPLE_PT_SINGLE_RANGE
 * @reserved: the memory is not the page allocator's; see reserved.c
 * @needs_timer: set by attach_buffer() if a missed interrupt would halt the trace
 * @hardware_data: belongs to the hardware's attach_buffer()
 * @order: each region is 2^@order pages
 * @nr_regions: entries in @regions
 * @regions: in the order in which they are filled
 */
struct spt_buffer {
	u64 size;
	u64 written;
	bool laps_unknown;
	bool single_range;
	bool reserved;
	bool needs_timer;
	void *hardware_data;
	unsigned int order;
	unsigned int nr_regions;
	struct spt_region regions[];
};

static inline size_t spt_region_size(const struct spt_buffer *buffer)
{
	return PAGE_SIZE << buffer->order;
}

/**
 * struct spt_stretch - what to trace from one enable to the next disable
 * @config: accepted for this CPU
 * @buffer: where the trace goes
 * @limit: a position that must not be passed, or 0.  It is at the end of a region, more than a
 *	region and at most a lap ahead.  The hardware interrupts a region before it.
 * @range_first: the virtual address at which each of @config's ranges begins
 * @range_last: the address of each range's last byte
 */
struct spt_stretch {
	const struct simple_pt_config *config;
	struct spt_buffer *buffer;
	u64 limit;
	u64 range_first[SIMPLE_PT_MAX_RANGES];
	u64 range_last[SIMPLE_PT_MAX_RANGES];
};

/* How a stretch ended. */
enum spt_ending {
	SPT_ENDED_WELL,
	SPT_ENDED_IN_STOP_RANGE,
	SPT_ENDED_FULL, /* service came too late, and the hardware dropped trace */
	SPT_ENDED_TAKEN,
	SPT_ENDED_IN_ERROR,
	SPT_ENDED_OVERFLOWED, /* some trace is missing, and the trace itself says where */
};

/**
 * struct spt_hardware - the operations of one kind of trace hardware
 * @timer_period: In jiffies: how often a CPU is serviced if it streams or its buffer needs that.
 * @probe: Returns 0 if this machine has the hardware, or else the result of spt_refuse().
 *	May sleep.
 * @remove: Optional: undoes @probe.  May sleep.
 * @describe: Optional: see SIMPLE_PT_GET_COMPONENT.  May sleep.
 * @read_caps: Describes the calling CPU, or returns an error if it cannot trace.  The core
 *	checks every configuration against the result.  Runs bound to that CPU.
 * @read_clock: Optional: see SIMPLE_PT_GET_CLOCK; @cpu can trace.  May sleep.
 * @now: Reads the calling CPU's trace clock.  Same context as @enable.
 * @can_match: Tells whether a range may begin or end at @address.  Any context.
 * @attach_buffer: Prepares a buffer for the CPU that @caps describes.  May sleep.
 * @detach_buffer: Undoes @attach_buffer, for a buffer that is not enabled.  May sleep.
 * @open: Called before a trace, to set up interrupts and other resources.  May sleep.
 * @close: Undoes @open.  May sleep.
 * @prepare_cpu: Called before this CPU's first @enable; with @force, it stops whoever is
 *	tracing.  Interrupts are off.
 * @set_thread: Optional: the calling CPU, which is armed, runs the thread @tid from now on.
 *	Interrupts are off.
 * @in_use: Tells whether the calling CPU is tracing, for anyone.  Same context as @enable.
 * @enable: Starts the calling CPU, which is not in use, at the buffer's position.  The new
 *	trace begins with a sync point, and with a timestamp if those are on.
 *	Returns the value for simple_pt_status.control.  Interrupts are off; may run in an NMI.
 * @disable: Undoes @enable, leaving the hardware as it was found.  Makes the trace visible to
 *	all CPUs, then updates the buffer's position; if CPUs share the buffer, the last of them
 *	does.  Same context as @enable.
 * @is_sync: Tells whether a decoder can start from these SPT_SYNC_WINDOW bytes.  Any context.
 */
struct spt_hardware {
	unsigned long timer_period;
	int (*probe)(struct simple_pt_refusal *why);
	void (*remove)(void);
	int (*describe)(u64 index, struct simple_pt_component *component);
	int (*read_caps)(struct simple_pt_caps *caps);
	int (*read_clock)(unsigned int cpu, struct simple_pt_clock *clock);
	u64 (*now)(void);
	bool (*can_match)(u64 address);
	int (*attach_buffer)(struct spt_buffer *buffer, const struct simple_pt_caps *caps);
	void (*detach_buffer)(struct spt_buffer *buffer);
	int (*open)(const struct simple_pt_config *config, struct simple_pt_refusal *why);
	void (*close)(void);
	void (*prepare_cpu)(bool force);
	void (*set_thread)(pid_t tid);
	bool (*in_use)(void);
	u64 (*enable)(const struct spt_stretch *stretch);
	enum spt_ending (*disable)(const struct spt_stretch *stretch);
	bool (*is_sync)(const u8 *bytes);
};

/* Defined by the one hardware folder that Kbuild picks for the architecture. */
extern const struct spt_hardware spt_hardware;

/* The back end calls this from its interrupt handler.  It is in cpu.c. */
void spt_cpu_service_interrupt(struct pt_regs *regs);

static inline bool spt_config_names_no_cpu(const struct simple_pt_config *config)
{
	return !memchr_inv(config->cpus, 0, sizeof(config->cpus));
}

static inline bool spt_config_has_cpu(const struct simple_pt_config *config, unsigned int cpu)
{
	if (cpu < SIMPLE_PT_MAX_CPUS && (config->cpus[cpu / 64] & BIT_ULL(cpu % 64)))
		return true;
	return spt_config_names_no_cpu(config);
}

/* Writes the reason for @error into @why, and returns @error.  Context: any. */
__printf(3, 4) int spt_refuse(struct simple_pt_refusal *why, int error, const char *format, ...);

#endif

/* SPDX-License-Identifier: GPL-2.0 */
/*
 *   device.c   knobs.c      two ways to ask
 *        \      /
 *        trace.c            who owns the trace; configure (config.c), start and stop
 *        /   |   \
 *  follow.c  |  ring.c      which tasks are traced, and the sideband; memory
 *        \   |
 *         cpu.c             each CPU's state, over struct spt_hardware
 *
 * Locks nest in this order: the module's parameter lock, trace.c's mutex,
 * the CPU hotplug lock.  mmap() takes none of them, because it comes with mmap_lock held.
 *
 * Functions need process context and may sleep, unless they say otherwise.
 */
#ifndef SPT_CORE_H
#define SPT_CORE_H

#undef pr_fmt
#define pr_fmt(format) "simple-pt: " format

#include <linux/kref.h>

#include "hardware.h"

/* A ring for each CPU that has been online since they were made.  Rings are only ever added. */
struct spt_rings {
	struct kref users;
	u64 requested_size;
	struct spt_ring *of_cpu[];
};

/* A consistent picture of the trace that readers see.  It holds a reference to @rings. */
struct spt_view {
	struct simple_pt_config config;
	struct spt_rings *rings;
	bool running;
	bool of_knobs;
};

/* The owner, in the functions below, of a trace that belongs to no descriptor. */
#define SPT_KNOBS NULL

/* config.c */
int spt_check_access(void);
int spt_config_check_cpu(const struct simple_pt_config *config, unsigned int cpu,
			 struct simple_pt_refusal *why);
int spt_config_check(const struct simple_pt_config *config, struct simple_pt_refusal *why);

/* cpu.c */
void spt_cpu_read_caps(void);
const struct simple_pt_caps *spt_cpu_caps(u64 cpu);
int spt_cpu_find_busy(void);
void spt_cpu_arm(struct spt_ring *ring, const struct simple_pt_config *config);
void spt_cpu_disarm(void);
void spt_cpu_enable(void);
void spt_cpu_disable(void);

/* device.c */
int spt_device_init(void);
void spt_device_exit(void);

/* follow.c */
int spt_follow_start(struct pid *process, bool from_exec, struct simple_pt_refusal *why);
void spt_follow_stop(void);
void spt_follow_current(void);

/* knobs.c */
int spt_knobs_init(void);
void spt_knobs_exit(void);

/* ring.c */
struct spt_rings *spt_rings_create(u64 size, struct simple_pt_refusal *why);
int spt_rings_add_cpu(struct spt_rings *rings, unsigned int cpu);
void spt_rings_put(struct spt_rings *rings);
void spt_rings_empty(struct spt_rings *rings);
struct spt_ring *spt_rings_find(struct spt_rings *rings, u64 cpu);
int spt_ring_map(const struct spt_ring *ring, struct vm_area_struct *vma);

/* trace.c */
int spt_trace_init(void);
void spt_trace_exit(void);
int spt_trace_configure(const struct file *owner, const struct simple_pt_config *config,
			struct simple_pt_refusal *why);
int spt_trace_start(const struct file *owner, struct simple_pt_refusal *why);
int spt_trace_stop(const struct file *owner, struct simple_pt_refusal *why);
void spt_trace_release(const struct file *owner);
void spt_trace_view(struct spt_view *view);

#endif

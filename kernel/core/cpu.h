/* SPDX-License-Identifier: GPL-2.0 */
/* Turns each CPU's trace on and off.  The calling contexts are given in cpu.c. */
#ifndef SPT_CPU_H
#define SPT_CPU_H

#include "core/ring.h"

void spt_cpu_init(void (*on_stop_range)(void));
void spt_cpu_exit(void);
void spt_cpu_fill_index(struct simple_pt_index *index);

/* These act on the calling CPU. */
void spt_cpu_arm(struct spt_ring *ring, const struct simple_pt_config *config);
void spt_cpu_disarm(void);
void spt_cpu_halt(void);
void spt_cpu_leave(void);
void spt_cpu_select(const struct task_struct *task);
void spt_cpu_set_gate(bool open);
void spt_cpu_lend(void);
bool spt_cpu_is_armed(void);
bool spt_cpu_is_selected(void);
bool spt_cpu_awaits_rearming(void);

/* These act on the given CPU. */
bool spt_cpu_is_enabled(unsigned int cpu);
void spt_cpu_interrupt(unsigned int cpu, void (*function)(void *data), void *data);

/*
 * These concern all CPUs.  A freeze or a pause takes effect on a CPU when spt_cpu_notify_all() or
 * spt_cpu_sync_all() reaches it.
 */
void spt_cpu_set_frozen(bool frozen);
void spt_cpu_add_pauses(int count);
bool spt_is_paused(void);
void spt_cpu_notify_all(void);
void spt_cpu_sync_all(void);

#endif

/* SPDX-License-Identifier: GPL-2.0 */
/* The addresses, in each process, of filters and stop ranges that are given as file offsets. */
#ifndef SPT_RANGES_H
#define SPT_RANGES_H

#include "core/core.h"

struct spt_setup;

int spt_ranges_start(const struct spt_setup *setup);
bool spt_ranges_vary(void);
void spt_ranges_scan(void);
void spt_ranges_stop(void);
bool spt_ranges_note_mapping(pid_t process, const struct vm_area_struct *vma);
void spt_ranges_note_fork(pid_t child, pid_t parent);
void spt_ranges_forget(pid_t process);
void spt_ranges_place(struct spt_stretch *stretch, pid_t process);

#endif

/* SPDX-License-Identifier: GPL-2.0 */
/* What simple-pt's scripts expect: its knobs, its events, and rings in memory reserved at boot. */
#ifndef SPT_KNOBS_H
#define SPT_KNOBS_H

#include "core/core.h"

/* knobs.c */
int spt_knobs_init(void);
void spt_knobs_exit(void);

/* pttp.c */
int spt_pttp_init(void);
void spt_pttp_exit(void);
void spt_pttp_note_mapping(struct vm_area_struct *vma);
void spt_pttp_set_comm(const char *comm);
void spt_pttp_list_processes(void);

/* reserved.c */
#define SPT_MAX_RESERVED_SIZE BIT_ULL(30)
int spt_reserved_check(bool single_range, struct simple_pt_refusal *why);
bool spt_reserved_is_given(void);
struct spt_buffer *spt_reserved_claim(u64 size, unsigned int cpu, struct simple_pt_refusal *why);
void spt_reserved_release(struct spt_buffer *buffer);

#endif

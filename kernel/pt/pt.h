/* SPDX-License-Identifier: GPL-2.0 */
/* Intel Processor Trace, as in volume 3 of Intel's Software Developer's Manual. */
#ifndef SPT_PT_H
#define SPT_PT_H

#include "hardware.h"

/* A table is one page, and its last entry is the link to the next. */
#define PT_TOPA_MAX_REGIONS (PAGE_SIZE / sizeof(u64) - 1)

/* The values of IA32_RTIT_OUTPUT_BASE and IA32_RTIT_OUTPUT_MASK_PTRS. */
struct pt_output {
	u64 base;
	u64 pointers;
};

/* caps.c */
int pt_probe(struct simple_pt_refusal *why);
int pt_read_caps(struct simple_pt_caps *caps);

/* topa.c */
int pt_topa_attach(struct spt_ring *ring, const struct simple_pt_caps *caps);
void pt_topa_detach(struct spt_ring *ring);
bool pt_topa_owns(const struct spt_ring *ring, u64 base);
struct pt_output pt_topa_position(const struct spt_ring *ring);
void pt_topa_advance(struct spt_ring *ring, struct pt_output output);

#endif

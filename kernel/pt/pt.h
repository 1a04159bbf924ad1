/* SPDX-License-Identifier: GPL-2.0 */
/* Intel Processor Trace, as in volume 3 of Intel's Software Developer's Manual. */
#ifndef SPT_PT_H
#define SPT_PT_H

#include <linux/bits.h>

#include "compat/compat.h"
#include "core/hardware.h"

/* A table is one page, and its last entry is the link to the next. */
#define PT_TOPA_ENTRIES (PAGE_SIZE / sizeof(u64) - 1)

/* The values of IA32_RTIT_OUTPUT_BASE and IA32_RTIT_OUTPUT_MASK_PTRS. */
struct pt_output {
	u64 base;
	u64 pointers;
};

#define PT_POINTERS_ONES   GENMASK_ULL(6, 0)
#define PT_POINTERS_ENTRY  GENMASK_ULL(31, 7)
#define PT_POINTERS_OFFSET GENMASK_ULL(63, 32)

/**
 * struct pt_scheme - one of the hardware's output schemes; its functions allow any context
 * @begin: Returns the register values that make the hardware continue at the write position.
 * @owns: Tells whether @base can have come from @begin.
 * @end: Accounts for what was written up to @output.  @stopped says that output had halted.
 */
struct pt_scheme {
	struct pt_output (*begin)(const struct spt_stretch *stretch);
	bool (*owns)(const struct spt_buffer *buffer, u64 base);
	enum spt_ending (*end)(const struct spt_stretch *stretch, struct pt_output output,
			       bool stopped);
};

/* Sets the write position, after the trace up to there is in memory. */
static inline void pt_publish(struct spt_buffer *buffer, u64 written)
{
	/* Pairs with readers of the position. */
	smp_store_release(&buffer->written, written);
}

/* caps.c */
int pt_probe(struct simple_pt_refusal *why);
int pt_read_caps(struct simple_pt_caps *caps);
bool pt_has_linked_tables(void);

/* control.c */
bool pt_is_anothers(void);

/* interrupt.c */
int pt_interrupt_open(const struct simple_pt_config *config, struct simple_pt_refusal *why);
void pt_interrupt_close(void);
void pt_interrupt_unmask(void);

/* range.c */
extern const struct pt_scheme pt_single_range;

/* topa.c */
extern const struct pt_scheme pt_linked_tables, pt_single_entry;
int pt_topa_attach(struct spt_buffer *buffer, const struct simple_pt_caps *caps);
void pt_topa_detach(struct spt_buffer *buffer);

#endif

/* SPDX-License-Identifier: GPL-2.0 */
/* Notices when a CPU's trace interrupts leave it no time for anything else.  See storm.c. */
#ifndef SPT_STORM_H
#define SPT_STORM_H

#include <linux/irq_work.h>
#include <linux/ptrace.h>

/**
 * struct spt_storm - what one CPU knows about the cost of its trace interrupts
 * @work: ends a test; its function must call spt_storm_end_test()
 * @testing: the latest trace interrupt began a test
 * @began: the position at which it did so
 * @ended: the position at which @work ran
 * @untested: interrupts since one passed a test
 * @failures: interrupts since one failed a test, with that one; 0 if one has passed since
 * @address: of the instruction at which the latest interrupt came
 * @repeats: how many in a row came there before it
 *
 * A position counts all bytes of trace that the CPU has written, into whichever buffer.
 */
struct spt_storm {
	struct irq_work work;
	bool testing;
	u64 began;
	u64 ended;
	unsigned int untested;
	unsigned int failures;
	unsigned long address;
	unsigned int repeats;
};

void spt_storm_reset(struct spt_storm *storm);
bool spt_storm_note_interrupt(struct spt_storm *storm, struct pt_regs *regs, u64 position);
void spt_storm_end_test(struct spt_storm *storm, u64 position);

#endif

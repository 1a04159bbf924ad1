// SPDX-License-Identifier: GPL-2.0
/*
 * Detects a storm of trace interrupts.
 *
 * An interrupt's own entry and exit are traced, and so are the other handlers on its chain.  A
 * small ring interrupts every 4 KiB.  If one interrupt writes nearly that much, as on a debug kernel
 * without return compression, only a few instructions run before the next.  The timer tick then
 * takes longer than its period, and no task runs any more.
 *
 * A handler cannot see how much is written after it returns.  So now and then it runs a test: it
 * queues an irq_work, which runs as soon as the interrupt has returned.  The trace up to there is
 * the exit of one interrupt and the entry of another, which is about what each trace interrupt
 * costs.  The test passes if that leaves half of the trace up to the next one for other code.
 * It counts bytes and not time, so a CPU that is merely slow, or a virtual one, passes.
 *
 * Context: on the CPU concerned, in an NMI unless a function says otherwise.
 */
#include "core/storm.h"

/* While all is well, one in this many interrupts is tested. */
#define TEST_PERIOD 16
/* It is a storm if a test fails, and none passes in this many interrupts. */
#define STORM_LENGTH 16
/* This many interrupts at one instruction count as a failed test. */
#define MAX_REPEATS 48

/* Context: interrupts off, while the CPU is not tracing. */
void spt_storm_reset(struct spt_storm *storm)
{
	storm->testing = false;
	storm->untested = 0;
	storm->failures = 0;
	storm->repeats = 0;
}

/* Context: hard interrupt. */
void spt_storm_end_test(struct spt_storm *storm, u64 position)
{
	WRITE_ONCE(storm->ended, position);
}

static bool has_passed(struct spt_storm *storm, u64 position)
{
	return storm->testing && !irq_work_is_busy(&storm->work) &&
	       READ_ONCE(storm->ended) - storm->began <= (position - storm->began) / 2;
}

/*
 * Returns true in a storm.  The caller must then turn the trace off, and the irq_work will run
 * afterwards.  When the trace is on again, the CPU has STORM_LENGTH interrupts to pass a test.
 */
bool spt_storm_note_interrupt(struct spt_storm *storm, struct pt_regs *regs, u64 position)
{
	storm->repeats = instruction_pointer(regs) == storm->address ? storm->repeats + 1 : 0;
	storm->address = instruction_pointer(regs);
	storm->untested++;
	if (has_passed(storm, position))
		spt_storm_reset(storm);
	else if (storm->testing || storm->failures || storm->repeats >= MAX_REPEATS)
		storm->failures++;

	if (storm->failures > STORM_LENGTH) {
		spt_storm_reset(storm);
		storm->failures = 1;
		irq_work_queue(&storm->work);
		return true;
	}
	/* Code that has interrupts off would hold the irq_work up, and fail for no good reason. */
	storm->testing = (storm->failures ||
			  (storm->untested >= TEST_PERIOD && !regs_irqs_disabled(regs))) &&
			 !irq_work_is_busy(&storm->work);
	if (storm->testing) {
		storm->began = position;
		irq_work_queue(&storm->work);
	}
	return false;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Turns the trace off on all CPUs while it stays started.  A freeze is caused by a trigger, and
 * lasts until the trace is re-armed.  A pause is requested by a reader, or for a suspend.
 *
 *          start          spt_freeze()
 *     OFF <-----> WAITING ------------> FREEZING --> FROZEN
 *          stop      ^----------------------------------'
 *                                re-arm
 *
 * Several events may race to freeze the trace.  The one that changes the phase to FREEZING
 * describes itself in "latest", and then sets FROZEN.  The others count as missed.
 *
 * Context: unless it says otherwise, a function is called with trace.c's mutex held.
 */
#include <linux/ptrace.h>
#include <linux/random.h>
#include <linux/sched.h>
#include <linux/sched/task_stack.h>
#include <linux/timekeeping.h>

#include "core/cpu.h"
#include "core/freeze.h"
#include "sideband/events.h"

enum phase {
	OFF,
	WAITING,
	FREEZING,
	FROZEN,
};

static atomic_t phase;
static atomic64_t missed;
static struct simple_pt_state latest;
static u64 rearmed_ns;
static bool has_run;

/* Context: any. */
bool spt_is_frozen(void)
{
	return atomic_read(&phase) >= FREEZING;
}

/* Whether the trace is frozen, and the cause has been recorded.  Context: any. */
bool spt_freeze_is_complete(void)
{
	/* Pairs with spt_freeze(). */
	return atomic_read_acquire(&phase) == FROZEN;
}

/* Whether a freeze has ended since @time_ns, a ktime_get_mono_fast_ns().  Context: any. */
bool spt_frozen_since(u64 time_ns)
{
	return time_ns < READ_ONCE(rearmed_ns);
}

/* Context: any. */
void spt_freeze_count_missed(u64 hits)
{
	atomic64_add(hits, &missed);
}

/* Writes the ftrace event that says whether the trace now runs.  Context: any. */
static void announce(void)
{
	if (atomic_read(&phase) == WAITING && !spt_is_paused()) {
		WRITE_ONCE(has_run, true);
		trace_spt_running(false);
	} else {
		trace_spt_still(spt_is_frozen());
	}
}

/* False if the trace has been paused ever since its start, and so is empty.  Context: any. */
bool spt_has_run(void)
{
	return READ_ONCE(has_run);
}

/* Stops this CPU's trace at once, and the others' with an IPI.  Takes no lock.  Context: any. */
void spt_freeze(unsigned int event, unsigned int trigger, u64 value)
{
	struct spt_task_ids ids;
	unsigned long flags;
	int found;

	local_irq_save(flags);
	found = atomic_cmpxchg(&phase, WAITING, FREEZING);
	if (found == WAITING) {
		latest.time = spt_hardware.now();
		spt_cpu_set_frozen(true);
		spt_cpu_notify_all();
		announce();

		ids = spt_ids_of(current);
		latest.freezes++;
		latest.event = event;
		latest.trigger = trigger;
		latest.cpu = smp_processor_id();
		latest.pid = ids.pid;
		latest.tid = ids.tid;
		latest.value = value;
		if (event == SIMPLE_PT_ON_CRASH)
			latest.address = instruction_pointer(task_pt_regs(current));
		/* Pairs with spt_freeze_is_complete(). */
		atomic_set_release(&phase, FROZEN);
		spt_wake_readers();
	} else if (found != OFF) {
		spt_freeze_count_missed(1);
	}
	local_irq_restore(flags);
}

/* Records the faulting @address, if @event has frozen the trace on this CPU.  Context: any. */
void spt_freeze_locate(unsigned int event, unsigned long address)
{
	if (spt_freeze_is_complete() && latest.event == event && !latest.address &&
	    latest.cpu == raw_smp_processor_id())
		WRITE_ONCE(latest.address, address);
}

/*
 * The record of the latest freeze, which may be half written.  It is for a crash, which can neither
 * wait nor take a lock.
 * Context: any.
 */
const struct simple_pt_state *spt_freeze_latest(void)
{
	return &latest;
}

/* Called before any CPU is armed. */
void spt_freeze_start(void)
{
	latest = (struct simple_pt_state){ .size = sizeof(latest), .id = get_random_u64() };
	atomic64_set(&missed, 0);
	WRITE_ONCE(has_run, false);
	spt_cpu_set_frozen(false);
	atomic_set_release(&phase, WAITING);
	announce();
}

/* Called after all CPUs are disarmed.  A frozen trace stays frozen, so a reader sees why. */
void spt_freeze_stop(void)
{
	atomic_cmpxchg(&phase, WAITING, OFF);
	announce();
}

void spt_freeze_rearm(bool running)
{
	if (!spt_freeze_is_complete())
		return;
	latest.address = 0;
	WRITE_ONCE(rearmed_ns, ktime_get_mono_fast_ns());
	spt_cpu_set_frozen(false);
	atomic_set_release(&phase, running ? WAITING : OFF);
	announce();
	spt_cpu_sync_all();
}

/* Fills in all of @state that concerns freezes, and zeroes the rest. */
void spt_freeze_describe(struct simple_pt_state *state)
{
	bool frozen;

	/* A freeze may overwrite the record while we copy it.  That happens once at most. */
	do {
		frozen = spt_freeze_is_complete();
		*state = latest;
		/* Finish the copy before reading the phase again. */
		smp_rmb();
	} while (!frozen && spt_is_frozen());

	state->missed = atomic64_read(&missed);
	if (frozen) {
		spt_cpu_sync_all();
		state->flags = SIMPLE_PT_STATUS_FROZEN;
	}
}

/*
 * Pauses whichever trace runs; pauses nest.  On return all trace is in the rings.
 * Context: process; the mutex is not needed.
 */
void spt_pause(void)
{
	spt_cpu_add_pauses(1);
	spt_cpu_sync_all();
	announce();
}

/* Context: process; the mutex is not needed. */
void spt_resume(void)
{
	spt_cpu_add_pauses(-1);
	announce();
	spt_cpu_sync_all();
}

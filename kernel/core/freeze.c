// SPDX-License-Identifier: GPL-2.0
/*
 * Holding all CPUs still: a freeze, which an event causes, and a pause, which is asked for.
 *
 *          start          spt_freeze()
 *     OFF <-----> WAITING ------------> FREEZING --> FROZEN
 *          stop      ^----------------------------------'
 *                                re-arm
 *
 * The first event to leave WAITING owns the description of the freeze until it is FROZEN.
 * Functions that do not allow any context run under trace.c's mutex, except those of pauses.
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

/* Any context, like the next three. */
bool spt_is_frozen(void)
{
	return atomic_read(&phase) >= FREEZING;
}

bool spt_freeze_is_complete(void)
{
	/* Pairs with spt_freeze(). */
	return atomic_read_acquire(&phase) == FROZEN;
}

/* Has a freeze ended since @time_ns, on the clock of ktime_get_mono_fast_ns()? */
bool spt_frozen_since(u64 time_ns)
{
	return time_ns < READ_ONCE(rearmed_ns);
}

void spt_freeze_count_missed(u64 hits)
{
	atomic64_add(hits, &missed);
}

/* Any context. */
static void announce(void)
{
	if (atomic_read(&phase) == WAITING && !spt_is_paused()) {
		WRITE_ONCE(has_run, true);
		trace_spt_running(false);
	} else {
		trace_spt_still(spt_is_frozen());
	}
}

/* False while a trace that was started during a pause has nothing in it.  Any context. */
bool spt_has_run(void)
{
	return READ_ONCE(has_run);
}

/* Stops this CPU at once, and the others within an IPI.  Takes no lock; any context. */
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

/* Adds the instruction to a freeze that @event has caused on this CPU.  Any context. */
void spt_freeze_locate(unsigned int event, unsigned long address)
{
	if (spt_freeze_is_complete() && latest.event == event && !latest.address &&
	    latest.cpu == raw_smp_processor_id())
		WRITE_ONCE(latest.address, address);
}

/* For a crash, which can neither wait for it to hold still nor take a lock. */
const struct simple_pt_state *spt_freeze_latest(void)
{
	return &latest;
}

/* No CPU is armed yet. */
void spt_freeze_start(void)
{
	latest = (struct simple_pt_state){ .size = sizeof(latest), .id = get_random_u64() };
	atomic64_set(&missed, 0);
	WRITE_ONCE(has_run, false);
	spt_cpu_set_frozen(false);
	atomic_set_release(&phase, WAITING);
	announce();
}

/* No CPU is armed any more.  A freeze stays, for its reader to find. */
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

	/* An event may overwrite the description while it is copied, but only once. */
	do {
		frozen = spt_freeze_is_complete();
		*state = latest;
		/* The copy comes before the second look. */
		smp_rmb();
	} while (!frozen && spt_is_frozen());

	state->missed = atomic64_read(&missed);
	if (frozen) {
		spt_cpu_sync_all();
		state->flags = SIMPLE_PT_STATUS_FROZEN;
	}
}

/* Pauses nest, and concern whichever trace runs.  On return all trace is in the rings. */
void spt_pause(void)
{
	spt_cpu_add_pauses(1);
	spt_cpu_sync_all();
	announce();
}

void spt_resume(void)
{
	spt_cpu_add_pauses(-1);
	announce();
	spt_cpu_sync_all();
}

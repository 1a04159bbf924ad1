// SPDX-License-Identifier: GPL-2.0
/*
 * The state of each CPU:
 *
 *            arm            update()
 *     idle <-----> armed <----------> enabled
 *           disarm
 *
 * A CPU is armed from a trace's start to its stop.  An armed CPU is enabled while all conditions
 * allow it: it runs a followed task, the trace is not frozen, and so on.  The trace registers hold
 * our values only while it is enabled.  Code that changes a condition calls update(), which is
 * where the hardware is enabled and disabled.
 *
 * Context: unless it says otherwise, a function acts on the calling CPU and needs interrupts off.
 */
#include <linux/irq_work.h>
#include <linux/percpu.h>
#include <linux/sched.h>
#include <linux/smp.h>
#include <linux/timer.h>

#include "core/cpu.h"
#include "core/storm.h"
#include "sideband/ranges.h"

struct spt_cpu {
	struct spt_ring *ring;
	struct spt_stretch stretch;
	pid_t process; /* of the selected task */
	bool enabled;
	bool displaced; /* paused, throttled or in another driver's use; the loss is recorded */

	/* The conditions for tracing on this CPU.  Those for all CPUs are below. */
	bool armed;
	bool selected;	/* the running task is followed */
	bool gate_open; /* see SIMPLE_PT_DO_START_CPU */
	bool lent;	/* another driver, such as perf's, has the registers */
	bool held;	/* spt_cpu_interrupt() has turned the trace off */
	bool throttled; /* see spt_cpu_service_interrupt() */

	u64 written;	   /* by this CPU, into any buffer */
	u64 stretch_began; /* at this position in its buffer */
	struct spt_storm storm;

	/* See update(). */
	bool updating;
	bool update_again;
	bool end_stretch;

	struct timer_list timer;
	struct irq_work reclaim_work;
	call_single_data_t notice;
	unsigned long notice_pending;
};

static DEFINE_PER_CPU_ALIGNED(struct spt_cpu, spt_cpus);

/* The conditions that all CPUs share. */
static bool all_frozen;
static atomic_t pauses;

/* Called, in any context, when a CPU enters a stop range under SIMPLE_PT_STOP_TOGETHER. */
static void (*report_stop_range)(void);

/* Context: any. */
void spt_cpu_set_frozen(bool frozen)
{
	WRITE_ONCE(all_frozen, frozen);
}

/* A negative @count ends pauses.  Context: any. */
void spt_cpu_add_pauses(int count)
{
	atomic_add(count, &pauses);
}

/* Context: any. */
bool spt_is_paused(void)
{
	return atomic_read(&pauses);
}

static void note_ending(struct spt_cpu *cpu, enum spt_ending ending)
{
	struct spt_ring *ring = cpu->ring;

	switch (ending) {
	case SPT_ENDED_WELL:
		break;
	case SPT_ENDED_IN_STOP_RANGE:
		ring->halted = true;
		if (cpu->stretch.config->flags & SIMPLE_PT_STOP_TOGETHER)
			report_stop_range();
		break;
	case SPT_ENDED_FULL:
		/* A stream records where trace is missing.  Other rings can only count an error. */
		ring->errors += !ring->spill;
		spt_stream_note_loss(ring, SIMPLE_PT_LOSS_FULL | SIMPLE_PT_LOSS_UNCOUNTED);
		break;
	case SPT_ENDED_TAKEN:
		ring->interruptions++;
		cpu->displaced = true;
		spt_stream_note_loss(ring, SIMPLE_PT_LOSS_TAKEN | SIMPLE_PT_LOSS_UNCOUNTED);
		break;
	case SPT_ENDED_IN_ERROR:
		ring->errors++;
		spt_stream_note_loss(ring, SIMPLE_PT_LOSS_ERROR | SIMPLE_PT_LOSS_UNCOUNTED);
		break;
	case SPT_ENDED_OVERFLOWED:
		ring->overflows++;
		break;
	}
}

static void disable(struct spt_cpu *cpu)
{
	enum spt_ending ending = spt_hardware.disable(&cpu->stretch);

	cpu->written += cpu->stretch.buffer->written - cpu->stretch_began;
	/* Pairs with spt_cpu_is_enabled(). */
	smp_store_release(&cpu->enabled, false);
	note_ending(cpu, ending);
	spt_stream_note_progress(cpu->ring);
}

static void enable(struct spt_cpu *cpu)
{
	if (spt_is_paused()) {
		/*
		 * A pause before the first byte of trace only delays the start, and loses nothing.
		 * Recording a loss would send the trace to the spill buffer until the reader had
		 * seen it.
		 */
		if (!cpu->displaced && (cpu->ring->nr_cpus > 1 || cpu->ring->buffer->written))
			spt_stream_note_loss(cpu->ring,
					     SIMPLE_PT_LOSS_PAUSED | SIMPLE_PT_LOSS_UNCOUNTED);
		cpu->displaced = true;
	} else if (cpu->throttled) {
		if (!cpu->displaced)
			note_ending(cpu, SPT_ENDED_FULL);
		cpu->displaced = true;
	} else if (cpu->lent || spt_hardware.in_use()) {
		if (!cpu->displaced)
			note_ending(cpu, SPT_ENDED_TAKEN);
	} else {
		spt_stream_aim(cpu->ring, &cpu->stretch);
		spt_ranges_place(&cpu->stretch, cpu->process);
		cpu->stretch_began = cpu->stretch.buffer->written;
		cpu->displaced = false;
		cpu->enabled = true;
		cpu->ring->control = spt_hardware.enable(&cpu->stretch);
	}
}

static bool is_wanted(const struct spt_cpu *cpu)
{
	return cpu->armed && cpu->selected && cpu->gate_open && !cpu->held && !cpu->ring->halted &&
	       !READ_ONCE(all_frozen);
}

static void settle(struct spt_cpu *cpu)
{
	bool end_stretch = xchg(&cpu->end_stretch, false);

	if (cpu->enabled &&
	    (end_stretch || !is_wanted(cpu) || cpu->lent || cpu->throttled || spt_is_paused()))
		disable(cpu);
	if (!cpu->enabled && is_wanted(cpu))
		enable(cpu);
}

/*
 * Enables or disables the hardware, as the conditions demand.
 *
 * This can be re-entered: by an NMI, or by a trigger on a function that it calls.  The inner call
 * cannot wait for the outer one, so it sets update_again and returns, and the outer one repeats.
 */
static void update(struct spt_cpu *cpu)
{
	barrier();
	WRITE_ONCE(cpu->update_again, true);
	if (READ_ONCE(cpu->updating))
		return;
	do {
		WRITE_ONCE(cpu->updating, true);
		WRITE_ONCE(cpu->update_again, false);
		barrier();
		settle(cpu);
		barrier();
		WRITE_ONCE(cpu->updating, false);
	} while (READ_ONCE(cpu->update_again));
}

/* Updates the ring's write position, by a disable and an enable.  Context: any. */
static void service(void)
{
	unsigned long flags;

	local_irq_save(flags);
	this_cpu_write(spt_cpus.end_stretch, true);
	update(this_cpu_ptr(&spt_cpus));
	local_irq_restore(flags);
}

/*
 * Services the CPU for a trace interrupt.  In a storm of them, the CPU is throttled: its trace is
 * off until the timer fires.
 * Context: NMI.
 */
void spt_cpu_service_interrupt(struct pt_regs *regs)
{
	struct spt_cpu *cpu = this_cpu_ptr(&spt_cpus);

	service();
	if (spt_storm_note_interrupt(&cpu->storm, regs, cpu->written)) {
		cpu->throttled = true;
		update(cpu);
	}
}

/* Ends a test for a storm, or sets the timer after one was found.  Context: hard interrupt. */
static void on_storm_work(struct irq_work *work)
{
	struct spt_cpu *cpu = this_cpu_ptr(&spt_cpus);

	service();
	spt_storm_end_test(&cpu->storm, cpu->written);
	if (cpu->throttled && cpu->armed)
		mod_timer(&cpu->timer, jiffies + spt_hardware.timer_period);
}

/*
 * Services the CPU in case an interrupt was missed, or trace comes too slowly to raise one.  The
 * timer is deferrable, so it wakes no idle CPU.
 * Context: softirq.
 */
static void on_timer(struct timer_list *timer)
{
	this_cpu_write(spt_cpus.throttled, false);
	service();
	if (spt_cpu_is_armed())
		mod_timer(timer, jiffies + spt_hardware.timer_period);
}

static bool starts_by_trigger(const struct simple_pt_config *config)
{
	unsigned int i;

	for (i = 0; i < SIMPLE_PT_MAX_TRIGGERS; i++) {
		if (config->triggers[i].action == SIMPLE_PT_DO_START_CPU)
			return true;
	}
	return false;
}

/* @ring and @config stay valid until the CPU is disarmed.  No task is selected yet. */
void spt_cpu_arm(struct spt_ring *ring, const struct simple_pt_config *config)
{
	struct spt_cpu *cpu = this_cpu_ptr(&spt_cpus);

	lockdep_assert_irqs_disabled();
	spt_hardware.prepare_cpu(config->flags & SIMPLE_PT_FORCE);
	cpu->ring = ring;
	cpu->stretch.config = config;
	cpu->selected = false;
	cpu->displaced = false;
	cpu->lent = false;
	cpu->throttled = false;
	spt_storm_reset(&cpu->storm);
	cpu->gate_open = !starts_by_trigger(config);
	barrier();
	cpu->armed = true;
	if (ring->buffer->needs_timer ||
	    (config->flags & (SIMPLE_PT_STREAM | SIMPLE_PT_STOP_TOGETHER)))
		mod_timer(&cpu->timer, jiffies + spt_hardware.timer_period);
}

void spt_cpu_disarm(void)
{
	struct spt_cpu *cpu = this_cpu_ptr(&spt_cpus);

	lockdep_assert_irqs_disabled();
	cpu->armed = false;
	update(cpu);
}

/*
 * Stops this CPU's trace for good, in a crash.  If the crash interrupted update(), that call will
 * never finish, so the hardware is disabled directly.
 * Context: interrupts off, also an NMI.
 */
void spt_cpu_halt(void)
{
	struct spt_cpu *cpu = this_cpu_ptr(&spt_cpus);

	cpu->armed = false;
	update(cpu);
	if (cpu->enabled && spt_hardware.in_use())
		disable(cpu);
}

/* If this returns false, all of @cpu's trace is in its ring.  Context: any. */
bool spt_cpu_is_enabled(unsigned int cpu)
{
	/* Pairs with disable(). */
	return smp_load_acquire(per_cpu_ptr(&spt_cpus.enabled, cpu));
}

void spt_cpu_fill_index(struct simple_pt_index *index)
{
	index->nr_cpus = nr_cpu_ids;
#ifdef CONFIG_SMP
	index->per_cpu_offsets = (unsigned long)__per_cpu_offset;
#endif
	index->per_cpu_enabled = (__force unsigned long)&spt_cpus.enabled;
}

/* Context: any. */
bool spt_cpu_is_armed(void)
{
	return this_cpu_read(spt_cpus.armed);
}

/* Whether the last spt_cpu_select() on this CPU named a task. */
bool spt_cpu_is_selected(void)
{
	return this_cpu_read(spt_cpus.selected);
}

/* Whether a freeze or a stop range has ended this CPU's trace.  The CPU must be armed. */
bool spt_cpu_awaits_rearming(void)
{
	return READ_ONCE(all_frozen) || READ_ONCE(this_cpu_read(spt_cpus.ring)->halted);
}

/* Tells this CPU which followed task it runs from now on, or with NULL that it runs none. */
void spt_cpu_select(const struct task_struct *task)
{
	struct spt_cpu *cpu = this_cpu_ptr(&spt_cpus);

	lockdep_assert_irqs_disabled();
	if (!task && !cpu->selected)
		return;
	if (task)
		cpu->process = task->tgid;
	barrier();
	cpu->selected = task;
	update(cpu);
}

/*
 * Turns this CPU's trace on or off for a start or stop trigger.  A trigger on a function that
 * update() calls is ignored, or update() might repeat for ever.
 * Context: any.
 */
void spt_cpu_set_gate(bool open)
{
	unsigned long flags;

	local_irq_save(flags);
	if (!this_cpu_read(spt_cpus.updating)) {
		this_cpu_write(spt_cpus.gate_open, open);
		update(this_cpu_ptr(&spt_cpus));
	}
	local_irq_restore(flags);
}

/*
 * Hands the registers to another driver, which is about to use them.  Once interrupts are on again,
 * on_reclaim() takes them back, unless that driver is tracing by then.
 */
void spt_cpu_lend(void)
{
	this_cpu_write(spt_cpus.lent, true);
	service();
	irq_work_queue(this_cpu_ptr(&spt_cpus.reclaim_work));
}

/* Context: hard interrupt. */
static void on_reclaim(struct irq_work *work)
{
	struct spt_cpu *cpu = this_cpu_ptr(&spt_cpus);

	cpu->lent = cpu->lent && spt_hardware.in_use();
	update(cpu);
}

/* Handles the IPI that send_notices() sends.  Context: hard interrupt. */
static void on_notice(void *unused)
{
	clear_bit(0, this_cpu_ptr(&spt_cpus.notice_pending));
	/* Pairs with send_notices(): if that saw the bit set and sent no IPI, we see its change. */
	smp_mb__after_atomic();
	service();
}

/*
 * Asks every other armed CPU to service itself.
 * Context: interrupts off, but not an NMI, which may have interrupted the sending of another IPI.
 */
static void send_notices(void)
{
	unsigned int number;

	for_each_online_cpu(number) {
		struct spt_cpu *cpu = per_cpu_ptr(&spt_cpus, number);

		if (number == smp_processor_id() || !READ_ONCE(cpu->armed) ||
		    test_and_set_bit(0, &cpu->notice_pending))
			continue;
		if (smp_call_function_single_async(number, &cpu->notice))
			clear_bit(0, &cpu->notice_pending);
	}
}

static void on_notice_work(struct irq_work *work)
{
	service();
	send_notices();
}

static struct irq_work notice_work = IRQ_WORK_INIT_HARD(on_notice_work);

/* Services this CPU now and the others soon.  Takes no lock and does not wait.  Context: any. */
void spt_cpu_notify_all(void)
{
	unsigned long flags;

	local_irq_save(flags);
	service();
	if (in_nmi())
		irq_work_queue(&notice_work);
	else
		send_notices();
	local_irq_restore(flags);
}

static void update_this_cpu(void *unused)
{
	update(this_cpu_ptr(&spt_cpus));
}

/* Returns when every CPU has acted on the conditions.  Context: process. */
void spt_cpu_sync_all(void)
{
	on_each_cpu(update_this_cpu, NULL, true);
}

struct interruption {
	void (*function)(void *data);
	void *data;
};

static void run_interruption(void *data)
{
	struct spt_cpu *cpu = this_cpu_ptr(&spt_cpus);
	const struct interruption *interruption = data;

	cpu->held = true;
	update(cpu);
	interruption->function(interruption->data);
	barrier();
	cpu->held = false;
	update(cpu);
}

/*
 * Calls @function on @cpu with the trace off, so that the ring's position is exact and does not
 * change.
 * Context: process, with the CPU hotplug lock held.
 */
void spt_cpu_interrupt(unsigned int cpu, void (*function)(void *data), void *data)
{
	struct interruption interruption = { function, data };

	if (cpu_online(cpu))
		smp_call_function_single(cpu, run_interruption, &interruption, true);
	else
		function(data);
}

/* Context: process, bound to the CPU that is going offline. */
void spt_cpu_leave(void)
{
	local_irq_disable();
	spt_cpu_disarm();
	local_irq_enable();
	timer_delete_sync(this_cpu_ptr(&spt_cpus.timer));
}

/* Context: process. */
void spt_cpu_init(void (*on_stop_range)(void))
{
	unsigned int number;

	report_stop_range = on_stop_range;
	for_each_possible_cpu(number) {
		struct spt_cpu *cpu = per_cpu_ptr(&spt_cpus, number);

		timer_setup(&cpu->timer, on_timer, TIMER_PINNED | TIMER_DEFERRABLE);
		cpu->reclaim_work = IRQ_WORK_INIT_HARD(on_reclaim);
		cpu->storm.work = IRQ_WORK_INIT_HARD(on_storm_work);
		INIT_CSD(&cpu->notice, on_notice, NULL);
	}
}

/* Context: process. */
void spt_cpu_exit(void)
{
	unsigned int number;

	irq_work_sync(&notice_work);
	for_each_possible_cpu(number) {
		irq_work_sync(per_cpu_ptr(&spt_cpus.storm.work, number));
		timer_delete_sync(per_cpu_ptr(&spt_cpus.timer, number));
		irq_work_sync(per_cpu_ptr(&spt_cpus.reclaim_work, number));
	}
	/* These IPIs queue behind any from send_notices(), so those have been handled too. */
	spt_cpu_sync_all();
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Configures, starts and stops a trace, and decides who owns it.
 *
 * There are two traces, of which one at most runs.  The knobs' trace always has a configuration and
 * rings, and owns the hardware while it is started.  A descriptor's trace owns the hardware from
 * its first configuration until the descriptor is closed.  It has its own rings, so whatever the
 * knobs' trace recorded earlier is still there afterwards.
 */
#include <linux/cpu.h>
#include <linux/module.h>
#include <linux/reboot.h>
#include <linux/sched.h>
#include <linux/suspend.h>

#include "core/config.h"
#include "core/cpu.h"
#include "core/freeze.h"
#include "core/hook.h"
#include "core/trace.h"
#include "crash/crash.h"
#include "sideband/ranges.h"
#include "sideband/sideband.h"
#include "trigger/trigger.h"

struct spt_trace {
	const struct file *owner;
	struct spt_setup *setup;
	struct spt_rings *rings;
	unsigned long missing_probes; /* at the latest start */
	bool running;
};

/*
 * trace_mutex protects both traces.  Two kinds of reader cannot take it, so a writer also takes
 * their locks: the CPU hotplug lock for the hotplug callbacks, and view_lock for spt_trace_view().
 */
static DEFINE_MUTEX(trace_mutex);
static DEFINE_SPINLOCK(view_lock);
static struct spt_trace knob_trace, descriptor_trace;

static u64 starts; /* see struct simple_pt_state */
static bool shutting_down;
static enum cpuhp_state hotplug_state;

/* The current trace: the only one that may run, and the one that readers see. */
static struct spt_trace *front_trace(void)
{
	return descriptor_trace.owner ? &descriptor_trace : &knob_trace;
}

static u64 flags_of(const struct spt_trace *trace)
{
	return (trace->running ? SIMPLE_PT_STATUS_RUNNING : 0) |
	       (trace == &knob_trace ? SIMPLE_PT_STATUS_KNOBS : 0) |
	       (spt_is_paused() ? SIMPLE_PT_STATUS_PAUSED : 0);
}

/* The caller must put @view->rings.  Context: process; does not sleep. */
void spt_trace_view(struct spt_view *view)
{
	spin_lock(&view_lock);
	view->rings = front_trace()->rings;
	view->flags =
		flags_of(front_trace()) | (spt_freeze_is_complete() ? SIMPLE_PT_STATUS_FROZEN : 0);
	kref_get(&view->rings->users);
	spin_unlock(&view_lock);
}

bool spt_trace_knobs_running(void)
{
	return READ_ONCE(knob_trace.running);
}

void spt_trace_get_config(struct simple_pt_config *config)
{
	mutex_lock(&trace_mutex);
	*config = front_trace()->setup->config;
	mutex_unlock(&trace_mutex);
}

void spt_trace_get_state(struct simple_pt_state *state)
{
	mutex_lock(&trace_mutex);
	spt_freeze_describe(state);
	state->flags |= flags_of(front_trace());
	state->starts = starts;
	state->missed += spt_triggers_untimed();
	mutex_unlock(&trace_mutex);
}

int spt_trace_get_warning(struct simple_pt_warning *warning)
{
	int error;

	mutex_lock(&trace_mutex);
	error = spt_probes_describe(front_trace()->missing_probes, warning);
	mutex_unlock(&trace_mutex);
	return error;
}

/* Context: interrupts off. */
static void arm_this_cpu(void *data)
{
	struct spt_trace *trace = data;
	unsigned int cpu = smp_processor_id();
	struct spt_ring *ring = spt_rings_find(trace->rings, cpu);
	struct simple_pt_refusal why;

	/* The configuration was not checked against CPUs that were offline when it was made. */
	if (!ring || spt_config_check_cpu(trace->setup, cpu, &why))
		return;
	spt_cpu_arm(ring, &trace->setup->config);
	spt_follow_current();
}

/* Context: interrupts off. */
static void disarm_this_cpu(void *unused)
{
	spt_cpu_disarm();
}

/* The order of these steps ensures that readers never see "stopped" while a CPU is armed. */
static void set_running(struct spt_trace *trace, bool running)
{
	cpus_read_lock();
	if (!running)
		on_each_cpu(disarm_this_cpu, NULL, true);
	spin_lock(&view_lock);
	WRITE_ONCE(trace->running, running);
	spin_unlock(&view_lock);
	if (running)
		on_each_cpu(arm_this_cpu, trace, true);
	cpus_read_unlock();
}

/* Lets CPUs that entered a stop range trace again.  All CPUs must be disarmed or frozen. */
static void forget_stop_ranges(struct spt_rings *rings)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		struct spt_ring *ring = spt_rings_find(rings, cpu);

		if (ring)
			WRITE_ONCE(ring->halted, false);
	}
}

/*
 * A detached trace has no open descriptor to keep the module loaded, so it takes a reference
 * itself.  A trace begun by the start knob does not, because simple-pt's scripts unload the module
 * while it traces.
 */
static bool holds_module(const struct spt_trace *trace)
{
	return trace->setup->config.flags & SIMPLE_PT_DETACHED;
}

static int attach_probes(struct spt_trace *trace, struct simple_pt_refusal *why)
{
	u64 flags = trace->setup->config.flags;
	unsigned int uses = SPT_PROBES_PERF | SPT_PROBES_MAPPINGS;

	if (spt_mappings_are_reported())
		uses |= SPT_PROBES_MOVES;
	/* A crash handler cannot overwrite a trace of user space alone, so that needs no probes. */
	if (flags & SIMPLE_PT_KERNEL)
		uses |= SPT_PROBES_CRASHES;
	if (spt_text_is_reported())
		uses |= SPT_PROBES_KERNEL_TEXT;
	return spt_probes_attach(uses, flags & SIMPLE_PT_FORCE, &trace->missing_probes, why);
}

/* The caller holds trace_mutex, but not the CPU hotplug lock, which attaching a probe takes. */
static int start(struct spt_trace *trace, bool append, struct simple_pt_refusal *why)
{
	const struct simple_pt_config *config = &trace->setup->config;
	int busy_cpu, error;

	if (shutting_down)
		return spt_refuse(why, -ESHUTDOWN, "the machine is shutting down");
	if (spt_rings_are_none(trace->rings))
		return spt_refuse(why, -ENODEV, "no CPU has usable trace hardware");
	busy_cpu = spt_find_busy_cpu(config);
	if (busy_cpu >= 0 && !(config->flags & SIMPLE_PT_FORCE))
		return spt_refuse(why, -EBUSY, "CPU %d is tracing for someone else, such as perf",
				  busy_cpu);

	error = spt_hardware.open(config, why);
	if (error)
		return error;
	error = spt_follow_start(trace->setup, why);
	if (error)
		goto close_hardware;
	error = spt_triggers_attach(trace->setup, why);
	if (error)
		goto stop_following;
	spt_text_start(config);
	error = attach_probes(trace, why);
	if (error)
		goto stop_text;
	spt_ranges_scan();

	if (!append) {
		spt_rings_empty(trace->rings);
		starts++;
	}
	forget_stop_ranges(trace->rings);
	spt_crash_attach(trace->rings, config, append);
	spt_freeze_start();
	if (holds_module(trace))
		__module_get(THIS_MODULE);
	set_running(trace, true);
	return 0;

stop_text:
	spt_text_stop();
	spt_triggers_detach();
stop_following:
	spt_follow_stop();
close_hardware:
	spt_hardware.close();
	return error;
}

/* Undoes start(), except that the crash handlers can still reach the rings. */
static void interrupt(struct spt_trace *trace)
{
	set_running(trace, false);
	spt_freeze_stop();
	spt_crash_detach();
	spt_probes_detach(~SPT_PROBES_PTTP);
	spt_text_stop();
	spt_triggers_detach();
	spt_follow_stop();
	spt_hardware.close();
	/*
	 * This is safe: the caller has the device open or is writing a knob, so the module stays.
	 */
	if (holds_module(trace))
		module_put(THIS_MODULE);
}

static void stop(struct spt_trace *trace)
{
	unsigned long grace_period;

	if (!trace->running)
		return;
	spt_crash_forget();
	grace_period = get_state_synchronize_rcu();
	interrupt(trace);
	cond_synchronize_rcu(grace_period);
}

static int check_available(const struct file *owner, struct simple_pt_refusal *why)
{
	if (descriptor_trace.owner && descriptor_trace.owner != owner)
		return spt_refuse(why, -EBUSY,
				  "another descriptor owns the trace until it is closed");
	if (knob_trace.running && owner != SPT_KNOBS)
		return spt_refuse(why, -EBUSY,
				  "the knobs own the trace until 0 is written to the start knob");
	return 0;
}

static int check_owner(const struct file *owner, struct simple_pt_refusal *why)
{
	int error = check_available(owner, why);

	if (!error && front_trace()->owner != owner)
		return spt_refuse(why, -EINVAL, "this descriptor has not configured a trace");
	return error;
}

/* @trace is not running, and the caller holds the CPU hotplug lock. */
static void exchange(struct spt_trace *trace, struct spt_trace *other)
{
	if (trace->rings != other->rings)
		starts++;
	spin_lock(&view_lock);
	swap(*trace, *other);
	spin_unlock(&view_lock);
}

static void free_trace(struct spt_trace *trace)
{
	spt_rings_put(trace->rings);
	spt_setup_free(trace->setup);
}

/*
 * Replaces @trace by @next, which has a setup but no rings yet.  On success, @next holds the old
 * setup and rings, for the caller to free.
 */
static int install(struct spt_trace *trace, struct spt_trace *next, struct simple_pt_refusal *why)
{
	struct spt_rings *rings = trace->rings;

	if (rings && spt_rings_interchangeable(trace->setup, next->setup)) {
		kref_get(&rings->users);
	} else {
		rings = spt_rings_create(next->setup, why);
		if (IS_ERR(rings))
			return PTR_ERR(rings);
		/* Any freeze was about the old rings, so forget it. */
		spt_freeze_rearm(false);
	}
	next->rings = rings;
	exchange(trace, next);
	return 0;
}

static int configure_stopped(struct spt_trace *trace, struct spt_trace *next,
			     struct simple_pt_refusal *why)
{
	int error;

	cpus_read_lock();
	error = spt_config_check(next->setup, why) ?: install(trace, next, why);
	cpus_read_unlock();
	return error;
}

/*
 * Restarts the trace with a new configuration, and keeps what the rings hold.  simple-pt's scripts
 * change knobs while they trace.  On failure, the old configuration is restarted.
 */
static int configure_running(struct spt_trace *trace, struct spt_trace *next,
			     struct simple_pt_refusal *why)
{
	struct simple_pt_refusal why_not_either;
	int error;

	cpus_read_lock();
	error = spt_config_check(next->setup, why);
	cpus_read_unlock();
	if (error)
		return error;
	if (!trace->setup->of_knobs || !next->setup->of_knobs ||
	    !spt_rings_interchangeable(trace->setup, next->setup))
		return spt_refuse(why, -EBUSY, "stop the trace before making this change");

	interrupt(trace);
	error = configure_stopped(trace, next, why) ?: start(trace, true, why);
	if (!error)
		return 0;

	if (next->rings) {
		cpus_read_lock();
		exchange(trace, next);
		cpus_read_unlock();
	}
	if (start(trace, true, &why_not_either)) {
		pr_warn("the trace has stopped: %s\n", why_not_either.reason);
		spt_crash_forget();
		synchronize_rcu();
	}
	return error;
}

static int configure(const struct file *owner, const struct simple_pt_config *config,
		     struct simple_pt_refusal *why)
{
	struct spt_trace *trace = owner == SPT_KNOBS ? &knob_trace : &descriptor_trace;
	bool of_knobs = owner == SPT_KNOBS && !(config->flags & SIMPLE_PT_DETACHED);
	struct spt_trace next = { owner, spt_setup_create(config, of_knobs, trace->setup, why) };
	int error;

	if (IS_ERR(next.setup))
		return PTR_ERR(next.setup);
	if (trace->running)
		error = configure_running(trace, &next, why);
	else
		error = configure_stopped(trace, &next, why);
	free_trace(&next);
	return error;
}

/* A refused configuration changes nothing. */
int spt_trace_configure(const struct file *owner, const struct simple_pt_config *config,
			struct simple_pt_refusal *why)
{
	int error;

	mutex_lock(&trace_mutex);
	error = check_available(owner, why) ?: configure(owner, config, why);
	mutex_unlock(&trace_mutex);
	return error;
}

int spt_trace_start(const struct file *owner, struct simple_pt_refusal *why)
{
	struct spt_trace *trace;
	int error;

	mutex_lock(&trace_mutex);
	trace = front_trace();
	error = check_owner(owner, why);
	if (!error && !trace->running)
		error = start(trace, trace->setup->config.flags & SIMPLE_PT_APPEND, why);
	mutex_unlock(&trace_mutex);
	return error;
}

int spt_trace_stop(const struct file *owner, struct simple_pt_refusal *why)
{
	int error;

	mutex_lock(&trace_mutex);
	error = check_owner(owner, why);
	if (!error)
		stop(front_trace());
	mutex_unlock(&trace_mutex);
	return error;
}

int spt_trace_freeze(struct simple_pt_refusal *why)
{
	int error = 0;

	mutex_lock(&trace_mutex);
	if (front_trace()->running)
		spt_freeze(SIMPLE_PT_ON_REQUEST, 0, 0);
	else
		error = spt_refuse(why, -ESRCH, "no trace is running");
	mutex_unlock(&trace_mutex);
	return error;
}

/* Whether another descriptor owns the trace.  Anyone may read and re-arm the knobs' trace. */
static bool belongs_to_another(const struct file *caller)
{
	return descriptor_trace.owner && descriptor_trace.owner != caller;
}

int spt_trace_rearm(const struct file *caller, struct simple_pt_refusal *why)
{
	int error = 0;

	mutex_lock(&trace_mutex);
	if (belongs_to_another(caller)) {
		error = check_available(caller, why);
	} else if (spt_freeze_is_complete()) {
		spt_cpu_sync_all();
		if (front_trace()->running)
			spt_follow_begin_rearming();
		forget_stop_ranges(front_trace()->rings);
		spt_freeze_rearm(front_trace()->running);
		spt_follow_end_rearming();
	}
	mutex_unlock(&trace_mutex);
	return error;
}

int spt_trace_read(const struct file *caller, struct simple_pt_read *read)
{
	struct spt_ring *ring;
	int error;

	mutex_lock(&trace_mutex);
	ring = spt_rings_find(front_trace()->rings, read->cpu);
	if (!ring)
		error = -ENODEV;
	else if (ring->spill && belongs_to_another(caller))
		error = -EBUSY;
	else
		error = spt_read(ring, read);
	mutex_unlock(&trace_mutex);
	return error;
}

/* Ends and frees the trace of @owner, if it has one. */
void spt_trace_release(const struct file *owner)
{
	struct spt_trace *trace, ended = {};

	mutex_lock(&trace_mutex);
	trace = front_trace();
	if (trace->owner == owner) {
		stop(trace);
		spt_freeze_rearm(false);
		cpus_read_lock();
		exchange(trace, &ended);
		cpus_read_unlock();
		free_trace(&ended);
	}
	mutex_unlock(&trace_mutex);
}

static void give_ring(struct spt_trace *trace, unsigned int cpu)
{
	struct simple_pt_refusal why;

	if (!trace->rings || !spt_config_has_cpu(&trace->setup->config, cpu))
		return;
	if (spt_config_check_cpu(trace->setup, cpu, &why) ||
	    spt_rings_add_cpu(trace->rings, trace->setup, cpu, &why))
		pr_warn("CPU %u will not be traced: %s\n", cpu, why.reason);
}

/*
 * Never fails, so that a CPU that cannot be traced still comes online.
 * Context: process, bound to @cpu.
 */
static int cpu_arrives(unsigned int cpu)
{
	struct spt_trace *trace = front_trace();

	spt_caps_read();
	give_ring(&knob_trace, cpu);
	give_ring(&descriptor_trace, cpu);
	if (trace->running) {
		local_irq_disable();
		arm_this_cpu(trace);
		local_irq_enable();
	}
	return 0;
}

/*
 * The ring stays: it can be read, and the CPU continues it when it returns.
 * Context: process, bound to @cpu.
 */
static int cpu_leaves(unsigned int cpu)
{
	spt_cpu_leave();
	return 0;
}

/* After a kexec, a running trace would go on writing into the next kernel's memory. */
static int stop_for_reboot(struct notifier_block *block, unsigned long action, void *unused)
{
	mutex_lock(&trace_mutex);
	shutting_down = true;
	stop(front_trace());
	mutex_unlock(&trace_mutex);
	return NOTIFY_DONE;
}

/* Suspend loses the registers, and hibernation must not copy memory while the trace changes it. */
static int pause_for_sleep(struct notifier_block *block, unsigned long action, void *unused)
{
	static bool paused; /* the notifications come one at a time */
	bool falls_asleep = action == PM_SUSPEND_PREPARE || action == PM_HIBERNATION_PREPARE ||
			    action == PM_RESTORE_PREPARE;

	if (falls_asleep && !paused)
		spt_pause();
	else if (!falls_asleep && paused)
		spt_resume();
	paused = falls_asleep;
	return NOTIFY_DONE;
}

static struct notifier_block reboot_notifier = { .notifier_call = stop_for_reboot };
static struct notifier_block sleep_notifier = { .notifier_call = pause_for_sleep };

/* Context: any. */
static void freeze_at_stop_range(void)
{
	spt_freeze(SIMPLE_PT_ON_STOP_RANGE, 0, 0);
}

int spt_trace_init(void)
{
	int state;

	spt_cpu_init(freeze_at_stop_range);
	state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "simple-pt:online", cpu_arrives, cpu_leaves);
	if (state < 0)
		return state;
	hotplug_state = state;
	spt_crash_init();
	register_reboot_notifier(&reboot_notifier);
	register_pm_notifier(&sleep_notifier);
	return 0;
}

void spt_trace_exit(void)
{
	spt_trace_release(SPT_KNOBS);
	unregister_pm_notifier(&sleep_notifier);
	unregister_reboot_notifier(&reboot_notifier);
	spt_crash_exit();
	cpuhp_remove_state_nocalls(hotplug_state);
	spt_cpu_exit();
	spt_stream_exit();
	spt_ids_exit();
}

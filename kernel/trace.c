// SPDX-License-Identifier: GPL-2.0
/*
 * Ownership, and the life of a trace.
 *
 * The knobs always have a configuration and rings, and own the hardware while they are started.
 * A descriptor owns it from its first configuration until it is closed.  It brings rings of its
 * own, so what the knobs recorded earlier is there again afterwards.
 */
#include <linux/cpu.h>
#include <linux/reboot.h>
#include <linux/sched.h>

#include "core.h"

struct spt_trace {
	const struct file *owner;
	struct simple_pt_config config;
	struct spt_rings *rings;
	struct pid *process; /* config.pid, as the configuring process saw it */
	bool running;
};

/*
 * Changing any of the state below takes the mutex.  It also takes the CPU hotplug lock, for the
 * sake of the hotplug callbacks, and view_lock, for the sake of spt_trace_view().
 */
static DEFINE_MUTEX(trace_mutex);
static DEFINE_SPINLOCK(view_lock);
static struct spt_trace knob_trace, descriptor_trace;

static bool shutting_down;
static enum cpuhp_state hotplug_state;

/* The one trace that may run, and that readers see. */
static struct spt_trace *front_trace(void)
{
	return descriptor_trace.owner ? &descriptor_trace : &knob_trace;
}

/* The caller puts @view->rings.  Does not sleep. */
void spt_trace_view(struct spt_view *view)
{
	struct spt_trace *trace;

	spin_lock(&view_lock);
	trace = front_trace();
	view->config = trace->config;
	view->rings = trace->rings;
	view->running = trace->running;
	view->of_knobs = trace == &knob_trace;
	kref_get(&view->rings->users);
	spin_unlock(&view_lock);
}

/* Interrupts are off. */
static void arm_this_cpu(void *data)
{
	struct spt_trace *trace = data;
	unsigned int cpu = smp_processor_id();
	struct simple_pt_refusal why;

	/* A CPU that was offline at the time has had no say in the configuration. */
	if (spt_config_check_cpu(&trace->config, cpu, &why))
		return;
	spt_cpu_arm(spt_rings_find(trace->rings, cpu), &trace->config);
	spt_follow_current();
}

/* Interrupts are off. */
static void disarm_this_cpu(void *unused)
{
	spt_cpu_disarm();
}

/* Readers never see "stopped" while a CPU is armed.  The caller holds the CPU hotplug lock. */
static void set_running(struct spt_trace *trace, bool running)
{
	if (!running)
		on_each_cpu(disarm_this_cpu, NULL, true);
	spin_lock(&view_lock);
	trace->running = running;
	spin_unlock(&view_lock);
	if (running)
		on_each_cpu(arm_this_cpu, trace, true);
}

/* Frees what @trace had.  It is not running, and the caller holds the CPU hotplug lock. */
static void replace(struct spt_trace *trace, struct spt_trace replacement)
{
	spin_lock(&view_lock);
	swap(*trace, replacement);
	spin_unlock(&view_lock);
	spt_rings_put(replacement.rings);
	put_pid(replacement.process);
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

/* Gathers all that @next->config needs, changing nothing in @trace, which it is to replace. */
static int prepare(struct spt_trace *next, const struct spt_trace *trace,
		   struct simple_pt_refusal *why)
{
	const struct simple_pt_config *config = &next->config;
	bool same_size = trace->rings && trace->rings->requested_size == config->buffer_size;
	int error;

	error = spt_config_check(config, why);
	if (error)
		return error;
	/* simple-pt's scripts turn knobs while they trace. */
	if (trace->running && (trace->owner != SPT_KNOBS || !same_size))
		return spt_refuse(why, -EBUSY, "stop the trace before making this change");

	if (config->pid) {
		next->process = config->pid < PID_MAX_LIMIT ? find_get_pid(config->pid) : NULL;
		if (!next->process)
			return spt_refuse(why, -ESRCH, "there is no process %llu", config->pid);
	}

	if (same_size) {
		next->rings = trace->rings;
		kref_get(&next->rings->users);
		return 0;
	}
	next->rings = spt_rings_create(config->buffer_size, why);
	if (!next->rings) {
		put_pid(next->process);
		return -ENOMEM;
	}
	return 0;
}

/* A refused configuration changes nothing. */
int spt_trace_configure(const struct file *owner, const struct simple_pt_config *config,
			struct simple_pt_refusal *why)
{
	struct spt_trace *trace = owner == SPT_KNOBS ? &knob_trace : &descriptor_trace;
	struct spt_trace next = { .owner = owner, .config = *config };
	int error;

	mutex_lock(&trace_mutex);
	cpus_read_lock();
	error = check_available(owner, why) ?: prepare(&next, trace, why);
	if (!error) {
		next.running = trace->running;
		if (next.running)
			on_each_cpu(disarm_this_cpu, NULL, true);
		replace(trace, next);
		if (next.running)
			on_each_cpu(arm_this_cpu, trace, true);
	}
	cpus_read_unlock();
	mutex_unlock(&trace_mutex);
	return error;
}

static int start(struct spt_trace *trace, struct simple_pt_refusal *why)
{
	int busy_cpu, error;

	if (trace->running)
		return 0;
	if (shutting_down)
		return spt_refuse(why, -ESHUTDOWN, "the machine is shutting down");
	busy_cpu = spt_cpu_find_busy();
	if (busy_cpu >= 0)
		return spt_refuse(why, -EBUSY, "CPU %d is tracing for someone else, such as perf",
				  busy_cpu);

	/* Attaching probes takes the CPU hotplug lock, so it cannot be held yet. */
	error = spt_follow_start(trace->process, trace->config.flags & SIMPLE_PT_FROM_EXEC, why);
	if (error)
		return error;
	if (!(trace->config.flags & SIMPLE_PT_APPEND))
		spt_rings_empty(trace->rings);

	cpus_read_lock();
	set_running(trace, true);
	cpus_read_unlock();
	return 0;
}

static void stop(struct spt_trace *trace)
{
	if (!trace->running)
		return;
	cpus_read_lock();
	set_running(trace, false);
	cpus_read_unlock();
	spt_follow_stop();
}

int spt_trace_start(const struct file *owner, struct simple_pt_refusal *why)
{
	int error;

	mutex_lock(&trace_mutex);
	error = check_owner(owner, why) ?: start(front_trace(), why);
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

/* Ends and frees the trace of @owner, if it has one. */
void spt_trace_release(const struct file *owner)
{
	struct spt_trace *trace;

	mutex_lock(&trace_mutex);
	trace = front_trace();
	if (trace->owner == owner) {
		stop(trace);
		cpus_read_lock();
		replace(trace, (struct spt_trace){});
		cpus_read_unlock();
	}
	mutex_unlock(&trace_mutex);
}

static void give_ring(struct spt_trace *trace, unsigned int cpu)
{
	struct simple_pt_refusal why;

	if (!trace->rings)
		return;
	if (spt_config_check_cpu(&trace->config, cpu, &why))
		pr_warn("CPU %u will not be traced: %s\n", cpu, why.reason);
	else if (spt_rings_add_cpu(trace->rings, cpu))
		pr_warn("CPU %u will not be traced: no memory for its ring\n", cpu);
}

/* Runs on @cpu.  Never fails: a CPU that cannot be traced is still of use to the machine. */
static int cpu_arrives(unsigned int cpu)
{
	struct spt_trace *trace = front_trace();

	spt_cpu_read_caps();
	give_ring(&knob_trace, cpu);
	give_ring(&descriptor_trace, cpu);
	if (trace->running) {
		local_irq_disable();
		arm_this_cpu(trace);
		local_irq_enable();
	}
	return 0;
}

/* Runs on @cpu.  Its ring stays, to be read, or continued when the CPU returns. */
static int cpu_leaves(unsigned int cpu)
{
	local_irq_disable();
	spt_cpu_disarm();
	local_irq_enable();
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

static struct notifier_block reboot_notifier = { .notifier_call = stop_for_reboot };

int spt_trace_init(void)
{
	int state;

	state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "simple-pt:online", cpu_arrives, cpu_leaves);
	if (state < 0)
		return state;
	hotplug_state = state;
	register_reboot_notifier(&reboot_notifier);
	return 0;
}

void spt_trace_exit(void)
{
	spt_trace_release(SPT_KNOBS);
	unregister_reboot_notifier(&reboot_notifier);
	cpuhp_remove_state_nocalls(hotplug_state);
}

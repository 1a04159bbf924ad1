// SPDX-License-Identifier: GPL-2.0
/* Triggers, and those of them that are in the kernel.  The on_*() may run in any context. */
#include <linux/sched/signal.h>
#include <linux/timekeeping.h>
#include <linux/tracepoint.h>
#include <trace/events/signal.h>

#include "trigger.h"

/* How many calls of one kernel function can be timed at once, besides a few for each CPU. */
#define SLEEPING_CALLS 512

static struct spt_trigger triggers[SIMPLE_PT_MAX_TRIGGERS];

static bool is_for_any_task(const struct spt_trigger *trigger)
{
	return trigger->config->flags & SIMPLE_PT_TRIGGER_ANY_TASK;
}

bool spt_trigger_concerns_task(const struct spt_trigger *trigger)
{
	return is_for_any_task(trigger) || spt_follows(current);
}

void spt_trigger_hit(const struct spt_trigger *trigger, u64 value)
{
	const struct simple_pt_trigger *config = trigger->config;

	if (!is_for_any_task(trigger) && !(spt_cpu_is_armed() && spt_follows(current)))
		return;
	if (config->action == SIMPLE_PT_DO_FREEZE)
		spt_freeze(config->event, trigger->index, value);
	else
		spt_cpu_set_gate(config->action == SIMPLE_PT_DO_START_CPU);
}

void spt_trigger_return(const struct spt_trigger *trigger, u64 called_ns)
{
	s64 duration = ktime_get_mono_fast_ns() - called_ns;

	if (duration < 0 || duration <= trigger->config->slower_than_ns)
		return;
	/* Part of such a call is not in the trace, and the reader's work may have slowed it. */
	if (trigger->config->action == SIMPLE_PT_DO_FREEZE && spt_frozen_since(called_ns))
		spt_freeze_count_missed(1);
	else
		spt_trigger_hit(trigger, duration);
}

static int on_entry(struct kprobe *probe, struct pt_regs *regs)
{
	spt_trigger_hit(container_of(probe, struct spt_trigger, entry_probe), 0);
	return 0;
}

/* Returns NULL once the probe is being removed. */
static const struct spt_trigger *trigger_of(struct kretprobe_instance *call)
{
	struct kretprobe *probe = get_kretprobe(call);

	return probe ? container_of(probe, struct spt_trigger, call_probe) : NULL;
}

static int on_call(struct kretprobe_instance *call, struct pt_regs *regs)
{
	const struct spt_trigger *trigger = trigger_of(call);

	if (!trigger || !spt_trigger_concerns_task(trigger))
		return 1; /* leaves the return alone */
	*(u64 *)call->data = ktime_get_mono_fast_ns();
	return 0;
}

static int on_return(struct kretprobe_instance *call, struct pt_regs *regs)
{
	const struct spt_trigger *trigger = trigger_of(call);

	if (trigger)
		spt_trigger_return(trigger, *(u64 *)call->data);
	return 0;
}

/* Fits any tracepoint, by ignoring its arguments, unless the kernel checks types. */
static void on_tracepoint(void *trigger)
{
	spt_trigger_hit(trigger, 0);
}

static void on_signal(void *trigger, int signal, struct kernel_siginfo *info,
		      struct k_sigaction *action)
{
	if (sig_kernel_coredump(signal) && action->sa.sa_handler == SIG_DFL)
		spt_trigger_hit(trigger, signal);
}

static int attach_kernel_function(struct spt_trigger *trigger, struct simple_pt_refusal *why)
{
	const struct simple_pt_trigger *config = trigger->config;
	struct kprobe place = {};
	int error;

	if (config->name[0]) {
		place.symbol_name = config->name;
		place.offset = config->offset;
	} else {
		place.addr = (kprobe_opcode_t *)config->offset;
	}

	if (config->slower_than_ns) {
		trigger->call_probe = (struct kretprobe){
			.kp = place,
			.entry_handler = on_call,
			.handler = on_return,
			.data_size = sizeof(u64),
			.maxactive = SLEEPING_CALLS + 4 * num_possible_cpus(),
		};
		error = register_kretprobe(&trigger->call_probe);
	} else {
		trigger->entry_probe = place;
		trigger->entry_probe.pre_handler = on_entry;
		error = register_kprobe(&trigger->entry_probe);
	}

	if (error == -ENOENT && config->name[0])
		return spt_refuse(why, error, "the kernel has no function %s", config->name);
	if (error == -EINVAL && config->slower_than_ns && !KPROBES_AT_ENTRY)
		return spt_refuse(why, error, "this kernel has no way to time its functions");
	if (error)
		return spt_refuse(why, error, "a kprobe cannot go to %s+%#llx", config->name,
				  config->offset);
	return 0;
}

static int attach(struct spt_trigger *trigger, struct simple_pt_refusal *why)
{
	switch (trigger->config->event) {
	case SIMPLE_PT_ON_KERNEL_FUNCTION:
		return attach_kernel_function(trigger, why);
	case SIMPLE_PT_ON_USER_FUNCTION:
		return spt_user_trigger_attach(trigger, why);
	case SIMPLE_PT_ON_TRACEPOINT:
		if (CHECKS_CALL_TYPES)
			return spt_refuse(
				why, -EOPNOTSUPP,
				"under CONFIG_CFI a tracepoint cannot be a trigger; name a function that calls %s",
				trigger->config->name);
		trigger->hook = (struct spt_hook){ trigger->config->name, on_tracepoint, trigger };
		return spt_hook_attach(&trigger->hook, why);
	default:
		trigger->hook = (struct spt_hook)SPT_HOOK(signal_deliver, on_signal, trigger);
		return spt_hook_attach(&trigger->hook, why);
	}
}

static u64 untimed_calls(const struct spt_trigger *trigger)
{
	const struct simple_pt_trigger *config = trigger->config;

	if (!config || config->event != SIMPLE_PT_ON_KERNEL_FUNCTION || !config->slower_than_ns)
		return 0;
	return READ_ONCE(trigger->call_probe.nmissed);
}

/* The calls that the attached triggers had no room to time. */
u64 spt_triggers_untimed(void)
{
	unsigned int i;
	u64 calls = 0;

	for (i = 0; i < SIMPLE_PT_MAX_TRIGGERS; i++)
		calls += untimed_calls(&triggers[i]);
	return calls;
}

static void detach(struct spt_trigger *trigger)
{
	switch (trigger->config->event) {
	case SIMPLE_PT_ON_KERNEL_FUNCTION:
		if (trigger->config->slower_than_ns)
			unregister_kretprobe(&trigger->call_probe);
		else
			unregister_kprobe(&trigger->entry_probe);
		spt_freeze_count_missed(untimed_calls(trigger));
		break;
	case SIMPLE_PT_ON_USER_FUNCTION:
		spt_user_trigger_detach(trigger);
		break;
	default:
		spt_hook_detach(&trigger->hook);
		tracepoint_synchronize_unregister();
	}
	trigger->config = NULL;
}

/* On return no trigger is running any more. */
void spt_triggers_detach(void)
{
	unsigned int i;

	for (i = 0; i < SIMPLE_PT_MAX_TRIGGERS; i++) {
		if (triggers[i].config)
			detach(&triggers[i]);
	}
}

/* Tasks must be followed, and @setup stay valid, until spt_triggers_detach(). */
int spt_triggers_attach(const struct spt_setup *setup, struct simple_pt_refusal *why)
{
	unsigned int i;
	int error;

	for (i = 0; i < SIMPLE_PT_MAX_TRIGGERS; i++) {
		struct spt_trigger *trigger = &triggers[i];

		if (!setup->config.triggers[i].event)
			continue;
		memset(trigger, 0, sizeof(*trigger));
		trigger->config = &setup->config.triggers[i];
		trigger->setup = setup;
		trigger->index = i;
		error = attach(trigger, why);
		if (error) {
			trigger->config = NULL;
			spt_triggers_detach();
			return error;
		}
	}
	return 0;
}

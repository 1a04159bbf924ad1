// SPDX-License-Identifier: GPL-2.0
/*
 * Attaches triggers and acts on their hits.  Those on user functions are in user.c.
 * Context: the probes, on_*(), may run in any context, except for on_module().
 */
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/timekeeping.h>
#include <linux/tracepoint.h>
#include <trace/events/printk.h>
#include <trace/events/signal.h>

#include "core/cpu.h"
#include "core/freeze.h"
#include "sideband/sideband.h"
#include "trigger/trigger.h"

/* How many calls of one kernel function can be timed at once.  A few are added for each CPU. */
#define SLEEPING_CALLS 512

static struct spt_trigger triggers[SIMPLE_PT_MAX_TRIGGERS];
/* Serialises attaching triggers at the start of a trace and when modules are loaded. */
static DEFINE_MUTEX(attach_mutex);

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
	if (config->action != SIMPLE_PT_DO_FREEZE)
		spt_cpu_set_gate(config->action == SIMPLE_PT_DO_START_CPU);
	else if (spt_has_run())
		spt_freeze(config->event, trigger->index, value);
}

void spt_trigger_return(const struct spt_trigger *trigger, u64 called_ns)
{
	s64 duration = ktime_get_mono_fast_ns() - called_ns;

	if (duration < 0 || duration <= trigger->config->slower_than_ns)
		return;
	/* A call that overlaps a freeze is partly untraced, and the reader may have slowed it. */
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
		return 1; /* do not probe this call's return */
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

/* This ignores the arguments, so it fits any tracepoint, unless the kernel has CFI. */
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

/* Called when the message is stored, before any console has printed it. */
static void on_log(void *data, const char *text, size_t length)
{
	const struct spt_trigger *trigger = data;

	if (strnstr(text, trigger->config->name, length))
		spt_trigger_hit(trigger, 0);
}

static u64 untimed_calls(const struct spt_trigger *trigger)
{
	if (!READ_ONCE(trigger->has_kprobe) || !trigger->config->slower_than_ns)
		return 0;
	return READ_ONCE(trigger->call_probe.nmissed);
}

static void detach_kernel_function(struct spt_trigger *trigger)
{
	if (!trigger->has_kprobe)
		return;
	if (trigger->config->slower_than_ns)
		unregister_kretprobe(&trigger->call_probe);
	else
		unregister_kprobe(&trigger->entry_probe);
	spt_freeze_count_missed(untimed_calls(trigger));
	WRITE_ONCE(trigger->has_kprobe, false);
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

	WRITE_ONCE(trigger->has_kprobe, !error);
	if (error == -ENOENT && config->name[0])
		return spt_refuse(why, error, "the kernel has no function %s", config->name);
	if (error == -EINVAL && config->slower_than_ns && !KPROBES_AT_ENTRY)
		return spt_refuse(why, error, "this kernel has no way to time its functions");
	if (error)
		return spt_refuse(why, error, "a kprobe cannot go to %s+%#llx", config->name,
				  config->offset);
	return 0;
}

static bool awaits_module(const struct spt_trigger *trigger)
{
	return trigger->config && (trigger->config->flags & SIMPLE_PT_TRIGGER_AWAIT_MODULE);
}

static bool is_in_module(const struct spt_trigger *trigger, const struct module *module)
{
	size_t length = str_has_prefix(trigger->config->name, module->name);

	return length && trigger->config->name[length] == ':';
}

/*
 * Attaches the triggers that wait for @module, before any of its code runs.  A kprobe from an
 * earlier load of the module is dead, and is replaced.
 * Context: process.
 */
static int on_module(struct notifier_block *block, unsigned long state, void *module)
{
	struct simple_pt_refusal why;
	struct spt_trigger *trigger;

	if (state != MODULE_STATE_COMING)
		return NOTIFY_DONE;
	mutex_lock(&attach_mutex);
	for (trigger = triggers; trigger < triggers + ARRAY_SIZE(triggers); trigger++) {
		if (!awaits_module(trigger) || !is_in_module(trigger, module))
			continue;
		detach_kernel_function(trigger);
		if (attach_kernel_function(trigger, &why))
			pr_warn("a trigger will not fire: %s\n", why.reason);
	}
	mutex_unlock(&attach_mutex);
	return NOTIFY_DONE;
}

/* Runs after the kernel's notifiers have patched the module, and before text.c reports its code. */
static struct notifier_block module_notifier = { .notifier_call = on_module,
						 .priority = INT_MIN + 1 };

static int attach(struct spt_trigger *trigger, struct simple_pt_refusal *why)
{
	int error;

	switch (trigger->config->event) {
	case SIMPLE_PT_ON_KERNEL_FUNCTION:
		error = attach_kernel_function(trigger, why);
		return error == -ENOENT && awaits_module(trigger) ? 0 : error;
	case SIMPLE_PT_ON_LOG:
		trigger->hook = (struct spt_hook)SPT_HOOK(console, on_log, trigger);
		return spt_hook_attach(&trigger->hook, why);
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

/* Returns how many calls went untimed because a kretprobe had no free instance. */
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
		detach_kernel_function(trigger);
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

	unregister_module_notifier(&module_notifier);
	for (i = 0; i < SIMPLE_PT_MAX_TRIGGERS; i++) {
		if (triggers[i].config)
			detach(&triggers[i]);
	}
}

/* spt_follow_start() comes first.  @setup must stay valid until spt_triggers_detach(). */
int spt_triggers_attach(const struct spt_setup *setup, struct simple_pt_refusal *why)
{
	unsigned int i;
	int error = 0;

	register_module_notifier(&module_notifier);
	mutex_lock(&attach_mutex);
	for (i = 0; !error && i < SIMPLE_PT_MAX_TRIGGERS; i++) {
		struct spt_trigger *trigger = &triggers[i];

		if (!setup->config.triggers[i].event)
			continue;
		memset(trigger, 0, sizeof(*trigger));
		trigger->config = &setup->config.triggers[i];
		trigger->setup = setup;
		trigger->index = i;
		error = attach(trigger, why);
		if (error)
			trigger->config = NULL;
	}
	mutex_unlock(&attach_mutex);
	if (error)
		spt_triggers_detach();
	return error;
}

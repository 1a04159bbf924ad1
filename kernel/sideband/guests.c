// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps KVM's guests out of a trace of user space.
 *
 * The trace runs on into a guest.  If the kernel is traced, packets mark each entry and exit.  If it
 * is not, the guest's programs look just like the host's.  So the trace is turned off when a thread
 * enters a guest, and stays off until the CPU switches tasks or the thread leaves KVM_RUN.  The many
 * exits that KVM handles by itself then cost nothing.
 *
 * KVM is usually a module, which may come and go during a trace.
 */
#include <linux/module.h>
#include <linux/tracepoint.h>

#include "core/hook.h"
#include "sideband/sideband.h"

static bool is_watching;

/* Context: interrupts off. */
static void on_entry(void *unused)
{
	spt_follow_enter_guest();
}

/* Context: a tracepoint's probe. */
static void on_return(void *unused)
{
	unsigned long flags;

	local_irq_save(flags);
	spt_follow_leave_guest();
	local_irq_restore(flags);
}

static struct spt_hook entry_hook = { "kvm_entry", on_entry };
static struct spt_hook return_hook = { "kvm_userspace_exit", on_return };

/* @module is NULL for the kernel itself.  Without the hooks, a guest's code gives gaps. */
static void attach(const struct module *module)
{
	struct simple_pt_refusal why;

	/* The trace must never go off without the hook that turns it on again. */
	if (!return_hook.tracepoint && !spt_hook_attach_in(&return_hook, module, &why))
		spt_hook_attach_in(&entry_hook, module, &why);
}

static void detach(void)
{
	spt_hook_detach(&entry_hook);
	spt_hook_detach(&return_hook);
}

static int on_module(struct notifier_block *block, unsigned long state, void *data)
{
	const struct module *module = ((struct tp_module *)data)->mod;

	if (state == MODULE_STATE_COMING)
		attach(module);
	else if (within_module((unsigned long)return_hook.tracepoint, module))
		detach();
	return NOTIFY_DONE;
}

/* Registering also calls it for each module that is loaded already. */
static struct notifier_block module_notifier = { .notifier_call = on_module };

/* KVM's prototypes are private and have changed, so with CFI no probe is safe. */
void spt_guests_start(const struct simple_pt_config *config)
{
	is_watching =
		IS_ENABLED(CONFIG_X86) && !CHECKS_CALL_TYPES && !(config->flags & SIMPLE_PT_KERNEL);
	if (!is_watching)
		return;
	attach(NULL);
	register_tracepoint_module_notifier(&module_notifier);
}

/* The probes may still be running until tracepoint_synchronize_unregister(). */
void spt_guests_stop(void)
{
	if (!is_watching)
		return;
	unregister_tracepoint_module_notifier(&module_notifier);
	detach();
	is_watching = false;
}

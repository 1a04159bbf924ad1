// SPDX-License-Identifier: GPL-2.0
/*
 * Giving way to the kernel's own users of Intel PT.
 *
 * perf's driver believes the hardware to be its own, and would fault on registers that are in use.
 * A crash stops only perf's trace, and ours would write into the memory that kdump saves.  Neither
 * has a notifier, so kprobes stand in.  They run with interrupts off.
 */
#include <linux/kprobes.h>

#include "pt.h"

static const char emergency_stop[] = "cpu_emergency_stop_pt";

/* Each of these touches the registers.  They are in every kernel that has perf's driver. */
static const char *const functions[] = {
	"pt_event_del", "pt_event_stop", "pt_event_add", "pt_event_start", emergency_stop,
};

static int on_entry(struct kprobe *probe, struct pt_regs *regs)
{
	if (probe->symbol_name == emergency_stop)
		spt_cpu_halt();
	else
		spt_cpu_lend();
	return 0;
}

static struct kprobe probes[ARRAY_SIZE(functions)];
static struct kprobe *attached[ARRAY_SIZE(functions)];
static unsigned int nr_attached;

void pt_sharing_close(void)
{
	unregister_kprobes(attached, nr_attached);
	nr_attached = 0;
}

int pt_sharing_open(bool force, struct simple_pt_refusal *why)
{
	unsigned int i;
	int error;

	if (!IS_ENABLED(CONFIG_PERF_EVENTS) || !IS_ENABLED(CONFIG_CPU_SUP_INTEL))
		return 0;
	for (i = 0; i < ARRAY_SIZE(functions); i++) {
		probes[i] = (struct kprobe){
			.symbol_name = functions[i],
			.pre_handler = on_entry,
		};
		error = register_kprobe(&probes[i]);
		if (error == -ENOENT && force)
			continue;
		if (error)
			pt_sharing_close();
		if (error == -ENOENT)
			return spt_refuse(
				why, error,
				"the kernel has no function %s, so perf could not be kept from harm; update spt",
				functions[i]);
		if (error)
			return spt_refuse(why, error, "cannot put a kprobe on %s", functions[i]);
		attached[nr_attached++] = &probes[i];
	}
	return 0;
}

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

/* Each of these touches the registers.  One may have been inlined into another. */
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

int pt_sharing_open(struct simple_pt_refusal *why)
{
	unsigned int i;
	int error;

	for (i = 0; i < ARRAY_SIZE(functions); i++) {
		probes[i] = (struct kprobe){
			.symbol_name = functions[i],
			.pre_handler = on_entry,
		};
		error = register_kprobe(&probes[i]);
		/* A kernel without the function has no such user. */
		if (error == -ENOENT)
			continue;
		if (error) {
			pt_sharing_close();
			return spt_refuse(why, error, "cannot put a kprobe on %s", functions[i]);
		}
		attached[nr_attached++] = &probes[i];
	}
	return 0;
}

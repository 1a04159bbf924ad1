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

static int on_taking(struct kprobe *probe, struct pt_regs *regs)
{
	spt_cpu_lend();
	return 0;
}

static int on_leaving(struct kprobe *probe, struct pt_regs *regs)
{
	spt_cpu_reclaim();
	return 0;
}

/* The one that ends a loan comes first, so that no loan can miss its end. */
static const struct {
	const char *function;
	kprobe_pre_handler_t handler;
} places[] = {
	{ "pt_event_del", on_leaving },
	{ "pt_event_add", on_taking },
	{ "pt_event_start", on_taking },
	{ "cpu_emergency_stop_pt", on_taking },
};

static struct kprobe probes[ARRAY_SIZE(places)];
static struct kprobe *attached[ARRAY_SIZE(places)];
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

	for (i = 0; i < ARRAY_SIZE(places); i++) {
		probes[i] = (struct kprobe){
			.symbol_name = places[i].function,
			.pre_handler = places[i].handler,
		};
		error = register_kprobe(&probes[i]);
		/* A kernel without the function has no such user. */
		if (error == -ENOENT)
			continue;
		if (error) {
			pt_sharing_close();
			return spt_refuse(why, error, "cannot put a kprobe on %s",
					  places[i].function);
		}
		attached[nr_attached++] = &probes[i];
	}
	return 0;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Emulates kprobes at the entry of a function with ftrace, for RISC-V.  There, ftrace reserves the
 * first instructions of each function, so a kprobe is refused.  A kprobe further in would not work
 * either: its handler counts as an NMI, and on RISC-V ftrace records no events in NMIs.
 *
 * The handler gets only the function's address and arguments.
 * Context: process, except for on_entry().
 */
#include <linux/ftrace.h>
#include <linux/slab.h>

#define SPT_REAL_KPROBES
#include "compat/compat.h"

#if !KPROBES_AT_ENTRY

struct entry_probe {
	struct list_head link;
	struct kprobe *kprobe;
	struct ftrace_ops ops;
};

static LIST_HEAD(entry_probes);
static DEFINE_MUTEX(entry_probes_mutex);

/* Context: any.  ftrace's recursion guard has turned preemption off. */
static void on_entry(unsigned long ip, unsigned long caller, struct ftrace_ops *ops,
		     struct ftrace_regs *saved)
{
	struct kprobe *kprobe = container_of(ops, struct entry_probe, ops)->kprobe;
	struct pt_regs regs = {
		.epc = ip,
		.a0 = ftrace_regs_get_argument(saved, 0),
		.a1 = ftrace_regs_get_argument(saved, 1),
		.a2 = ftrace_regs_get_argument(saved, 2),
		.a3 = ftrace_regs_get_argument(saved, 3),
		.a4 = ftrace_regs_get_argument(saved, 4),
		.a5 = ftrace_regs_get_argument(saved, 5),
	};

	kprobe->pre_handler(kprobe, &regs);
}

static void free_probe(struct entry_probe *probe)
{
	ftrace_free_filter(&probe->ops);
	kfree(probe);
}

int spt_register_kprobe(struct kprobe *kprobe)
{
	bool disabled = kprobe_disabled(kprobe);
	struct entry_probe *probe;
	int error = register_kprobe(kprobe);

	/* The address has been looked up, even if it was then refused. */
	if (error != -EINVAL || !kprobe->addr)
		return error;
	probe = kzalloc(sizeof(*probe), GFP_KERNEL);
	if (!probe)
		return -ENOMEM;
	probe->kprobe = kprobe;
	probe->ops.func = on_entry;
	probe->ops.flags = FTRACE_OPS_FL_RECURSION | FTRACE_OPS_FL_RCU;
	error = ftrace_set_filter_ip(&probe->ops, (unsigned long)kprobe->addr, 0, 0);
	if (!error && !disabled)
		error = register_ftrace_function(&probe->ops);
	if (error) {
		free_probe(probe);
		return -EINVAL;
	}
	mutex_lock(&entry_probes_mutex);
	list_add(&probe->link, &entry_probes);
	mutex_unlock(&entry_probes_mutex);
	return 0;
}

/* Returns NULL for a real kprobe. */
static struct entry_probe *take_probe(const struct kprobe *kprobe)
{
	struct entry_probe *probe, *found = NULL;

	mutex_lock(&entry_probes_mutex);
	list_for_each_entry(probe, &entry_probes, link) {
		if (probe->kprobe == kprobe)
			found = probe;
	}
	if (found)
		list_del(&found->link);
	mutex_unlock(&entry_probes_mutex);
	return found;
}

void spt_unregister_kprobes(struct kprobe **kprobes, int count)
{
	for (; count--; kprobes++) {
		struct entry_probe *probe = take_probe(*kprobes);

		if (!probe) {
			unregister_kprobe(*kprobes);
			continue;
		}
		if (probe->ops.flags & FTRACE_OPS_FL_ENABLED)
			unregister_ftrace_function(&probe->ops);
		free_probe(probe);
	}
}

#endif

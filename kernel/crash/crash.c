// SPDX-License-Identifier: GPL-2.0
/*
 * Keeps the trace when the kernel oopses or panics.
 *
 * Handling a crash can take more branches than a ring holds.  The crash notifiers run late in that
 * handling, and with kdump not at all.  So kprobes freeze the trace at the very beginning, and the
 * notifiers only print it.
 * Context: any, for all that runs in a crash.  It takes no lock, allocates nothing and waits for no
 * other CPU.
 */
#include <linux/kdebug.h>
#include <linux/module.h>
#include <linux/panic_notifier.h>

#include "core/config.h"
#include "core/cpu.h"
#include "core/freeze.h"
#include "crash/crash.h"

/* Stays set while the trace is stopped for a moment to change its configuration. */
static struct spt_rings __rcu *watched_rings;
/* False for a stream: an oops overwrites none of it, and its reader wants it to go on. */
static bool freezes_at_oops;
static unsigned int panic_psbs;
/* The number of the latest freeze that has been printed in full. */
static u64 printed_freeze;

void spt_crash_note_oops(void)
{
	if (READ_ONCE(freezes_at_oops))
		spt_freeze(SIMPLE_PT_ON_OOPS, 0, 0);
}

/* Each crash comes here more than once, and the repeats must not count as missed hits. */
static void freeze_at(unsigned int event, unsigned long address)
{
	if (!spt_is_frozen())
		spt_freeze(event, 0, 0);
	spt_freeze_locate(event, address);
}

void spt_crash_note_panic(void)
{
	unsigned long flags;

	local_irq_save(flags);
	freeze_at(SIMPLE_PT_ON_PANIC, (unsigned long)panic);
	spt_cpu_halt();
	local_irq_restore(flags);
}

static void print_once(unsigned int event)
{
	struct spt_rings *rings = rcu_dereference(watched_rings);
	struct simple_pt_state state = *spt_freeze_latest();
	unsigned int psbs = READ_ONCE(panic_psbs);

	if (!rings || !psbs ||
	    (spt_freeze_is_complete() && state.freezes == READ_ONCE(printed_freeze)))
		return;
	if (!spt_is_frozen()) {
		state.event = event;
		state.cpu = raw_smp_processor_id();
	}
	if (spt_log_rings(rings, &state, psbs))
		WRITE_ONCE(printed_freeze, state.freezes);
}

static int on_die(struct notifier_block *block, unsigned long action, void *data)
{
	const struct die_args *die = data;

	if (action == DIE_OOPS && READ_ONCE(freezes_at_oops)) {
		freeze_at(SIMPLE_PT_ON_OOPS, instruction_pointer(die->regs));
		print_once(SIMPLE_PT_ON_OOPS);
	}
	return NOTIFY_DONE;
}

/* Freezes too, because the kprobe on panic() does not fire inside another kprobe's handler. */
static int on_panic(struct notifier_block *block, unsigned long action, void *unused)
{
	spt_crash_note_panic();
	print_once(SIMPLE_PT_ON_PANIC);
	return NOTIFY_DONE;
}

static struct notifier_block die_notifier = { .notifier_call = on_die, .priority = INT_MAX };

/* A tool that reads a crash dump finds this index by walking the kernel's panic notifiers. */
static struct {
	struct notifier_block notifier;
	struct simple_pt_index index;
} landmark = {
	.notifier = { .notifier_call = on_panic, .priority = INT_MAX },
	.index = {
		.size = sizeof(struct simple_pt_index),
		.magic = SIMPLE_PT_INDEX_MAGIC,
		.rings_of_cpu = offsetof(struct spt_rings, of_cpu),
		.ring_buffer = offsetof(struct spt_ring, buffer),
		.ring_control = offsetof(struct spt_ring, control),
		.buffer_size = offsetof(struct spt_buffer, size),
		.buffer_written = offsetof(struct spt_buffer, written),
		.buffer_nr_regions = offsetof(struct spt_buffer, nr_regions),
		.buffer_regions = offsetof(struct spt_buffer, regions),
		.region_stride = sizeof(struct spt_region),
		.module_list = offsetof(struct module, list),
		.module_name = offsetof(struct module, name),
		.module_kallsyms = offsetof(struct module, kallsyms),
		.kallsyms_symtab = offsetof(struct mod_kallsyms, symtab),
		.kallsyms_num_symtab = offsetof(struct mod_kallsyms, num_symtab),
		.kallsyms_strtab = offsetof(struct mod_kallsyms, strtab),
		.kallsyms_typetab = offsetof(struct mod_kallsyms, typetab),
		.module_rodata = offsetof(struct module, rodata_base),
		.module_rodata_size = offsetof(struct module, rodata_size),
	},
};

/* Called before the CPUs are armed.  Context: process, as for the rest of this file. */
void spt_crash_attach(struct spt_rings *rings, const struct simple_pt_config *config, bool append)
{
	WRITE_ONCE(printed_freeze, 0);
	WRITE_ONCE(freezes_at_oops, !(config->flags & SIMPLE_PT_STREAM));
	if (!append)
		spt_modules_forget();
	if (config->flags & SIMPLE_PT_KERNEL)
		spt_modules_start();
	rcu_assign_pointer(watched_rings, rings);
}

void spt_crash_detach(void)
{
	spt_modules_stop();
}

/* The caller may free the rings after an RCU grace period. */
void spt_crash_forget(void)
{
	RCU_INIT_POINTER(watched_rings, NULL);
}

void spt_crash_set_psbs(unsigned int psbs)
{
	WRITE_ONCE(panic_psbs, psbs);
}

void spt_crash_init(void)
{
	landmark.index.state = (unsigned long)spt_freeze_latest();
	landmark.index.rings = (unsigned long)&watched_rings;
	spt_caps_fill_index(&landmark.index);
	spt_cpu_fill_index(&landmark.index);
	spt_modules_init(&landmark.index);
	spt_log_init();
	register_die_notifier(&die_notifier);
	atomic_notifier_chain_register(&panic_notifier_list, &landmark.notifier);
}

void spt_crash_exit(void)
{
	atomic_notifier_chain_unregister(&panic_notifier_list, &landmark.notifier);
	unregister_die_notifier(&die_notifier);
}

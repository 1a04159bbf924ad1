// SPDX-License-Identifier: GPL-2.0
/*
 * Remembers the modules that are loaded and unloaded during a trace.  After a crash, the decoder
 * has a copy of the kernel from the start of the trace, or a crash dump from its end.  In between,
 * another module may have been at the same address.
 */
#include <linux/module.h>

#include "core/cpu.h"
#include "core/hook.h"
#include "crash/crash.h"

/* Modules may load in parallel.  A crash reads the data without this mutex. */
static DEFINE_MUTEX(modules_mutex);
static struct spt_modules modules;
/* Each entry's module, while it is loaded and we are watching.  The kernel frees it under RCU. */
static const struct module *present[ARRAY_SIZE(modules.list)];
static bool watching;

static struct simple_pt_module *end_of_list(void)
{
	return modules.list + min_t(u64, modules.count, ARRAY_SIZE(modules.list));
}

static void describe(const struct module *module, struct simple_pt_module *entry)
{
	size_t size;

	memset(entry, 0, sizeof(*entry));
	entry->size = offsetof(struct simple_pt_module, jumps);
	entry->text = (unsigned long)module_text(module, false, &size);
	entry->text_size = size;
	entry->init = (unsigned long)module_text(module, true, &size);
	entry->init_size = size;
	strscpy(entry->name, module->name, sizeof(entry->name));
	if (spt_find_build_id(module, entry->build_id))
		entry->build_id_size = SPT_BUILD_ID_SIZE;
}

/*
 * How much it would hurt to drop @entry.  A module that was loaded during the trace only leaves a
 * gap without one.  But if it was there at the start and has been unloaded, the decoder would use
 * its stale code.
 */
static unsigned int worth(const struct simple_pt_module *entry)
{
	return !entry->loaded ? 2 : !entry->freed;
}

static u64 latest_change(const struct simple_pt_module *entry)
{
	return max3(entry->loaded, entry->init_freed, entry->freed);
}

/* Makes room in a full list: returns the oldest of the entries that are worth least. */
static struct simple_pt_module *evict(void)
{
	struct simple_pt_module *entry, *victim = modules.list;

	for (entry = modules.list; entry < end_of_list(); entry++) {
		if (worth(entry) < worth(victim) ||
		    (worth(entry) == worth(victim) && latest_change(entry) < latest_change(victim)))
			victim = entry;
	}
	modules.forgotten = max(modules.forgotten, latest_change(victim));
	if (!victim->loaded)
		modules.count++;
	return victim;
}

/* Adds an entry if @module is new, or has none. */
static struct simple_pt_module *find_entry(const struct module *module, bool is_new)
{
	bool has_room = modules.count < ARRAY_SIZE(modules.list);
	struct simple_pt_module *entry;

	for (entry = modules.list; entry < end_of_list(); entry++) {
		if (!is_new && !entry->freed && !strcmp(entry->name, module->name))
			return entry;
	}
	entry = has_room ? &modules.list[modules.count] : evict();
	WRITE_ONCE(present[entry - modules.list], NULL);
	describe(module, entry);
	/* Pairs with spt_log_rings(). */
	smp_store_release(&modules.count, modules.count + has_room);
	return entry;
}

static void note_change(const struct module *module, unsigned long state)
{
	struct simple_pt_module *entry = find_entry(module, state == MODULE_STATE_COMING);
	u64 now;

	spt_describe_jumps(module, entry);
	WRITE_ONCE(present[entry - modules.list], state == MODULE_STATE_GOING ? NULL : module);

	local_irq_disable();
	now = spt_hardware.now();
	local_irq_enable();
	if (state == MODULE_STATE_COMING)
		entry->loaded = now;
	else if (!entry->init_freed)
		entry->init_freed = now;
	if (state == MODULE_STATE_GOING)
		entry->freed = now;
	/* Each CPU now writes a timestamp, which separates the old code's trace from the new. */
	spt_cpu_notify_all();
}

static int on_module(struct notifier_block *block, unsigned long state, void *module)
{
	mutex_lock(&modules_mutex);
	if (watching)
		note_change(module, state);
	mutex_unlock(&modules_mutex);
	return NOTIFY_DONE;
}

/* Runs last, because other notifiers patch a new module. */
static struct notifier_block module_notifier = { .notifier_call = on_module, .priority = INT_MIN };

/* Context: process, with trace.c's mutex held. */
void spt_modules_start(void)
{
	watching = true;
	register_module_notifier(&module_notifier);
}

/* May be called without a start.  Context: process, with trace.c's mutex held. */
void spt_modules_stop(void)
{
	mutex_lock(&modules_mutex);
	watching = false;
	memset(present, 0, sizeof(present));
	mutex_unlock(&modules_mutex);
	unregister_module_notifier(&module_notifier);
}

/* Context: process, with trace.c's mutex held. */
void spt_modules_forget(void)
{
	WRITE_ONCE(modules.count, 0);
	modules.forgotten = 0;
	WRITE_ONCE(modules.last_patch, 0);
}

/*
 * The kernel is patching its own code or a module's.  A crash loses the sideband that has the bytes,
 * so the decoder must at least learn that its copy may be wrong.  Context: any.
 */
void spt_modules_note_patch(void)
{
	unsigned long flags;

	local_irq_save(flags);
	WRITE_ONCE(modules.last_patch, spt_hardware.now());
	local_irq_restore(flags);
}

/* Updates the jump labels first, since static keys can change at any time.  Context: any. */
const struct spt_modules *spt_modules_get(void)
{
	unsigned int i;

	rcu_read_lock();
	for (i = 0; i < ARRAY_SIZE(present); i++) {
		const struct module *module = READ_ONCE(present[i]);

		if (module)
			spt_describe_jumps(module, &modules.list[i]);
	}
	rcu_read_unlock();
	return &modules;
}

void spt_modules_init(struct simple_pt_index *index)
{
	spt_describe_patching(&modules.patching);
	index->modules = (unsigned long)modules.list;
	index->modules_stride = sizeof(modules.list[0]);
	index->modules_count = (unsigned long)&modules.count;
	index->modules_forgotten = (unsigned long)&modules.forgotten;
	index->last_patch = (unsigned long)&modules.last_patch;
	index->patching = (unsigned long)&modules.patching;
}

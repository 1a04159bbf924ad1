// SPDX-License-Identifier: GPL-2.0
/*
 * Remembers the modules that are loaded during a trace, for the log of a crash.  That is decoded
 * with a copy of the kernel from the start, which may have another module at the same address.
 */
#include <linux/elf.h>
#include <linux/module.h>

#include "compat/compat.h"
#include "crash/crash.h"

#define NOTE_BUILD_ID 3

/* Modules may load side by side.  A crash reads the list without the mutex. */
static DEFINE_MUTEX(loaded_mutex);
static struct spt_loaded_code loaded[SIMPLE_PT_LOG_MAX_MODULES];
static unsigned int nr_loaded; /* may exceed the array */

/* Few kernels keep a module's build ID, but its note is always among the read-only data. */
static void find_build_id(const struct module *module, struct spt_loaded_code *code)
{
	static const struct {
		struct elf_note header;
		char owner[4];
	} note = { { sizeof(note.owner), sizeof(code->build_id), NOTE_BUILD_ID }, "GNU" };
	size_t size, at;
	const u8 *data = module_rodata(module, &size);

	code->has_build_id = false;
	for (at = 0; at + sizeof(note) + sizeof(code->build_id) <= size; at += sizeof(u32)) {
		if (!memcmp(data + at, &note, sizeof(note))) {
			memcpy(code->build_id, data + at + sizeof(note), sizeof(code->build_id));
			code->has_build_id = true;
			return;
		}
	}
}

static void remember(const struct module *module, bool init)
{
	size_t size;
	unsigned long address = (unsigned long)module_text(module, init, &size);
	unsigned int i;

	if (!size)
		return;
	/* A module that is loaded again and again takes one entry. */
	for (i = 0; i < min_t(size_t, nr_loaded, ARRAY_SIZE(loaded)); i++) {
		if (loaded[i].address == address && loaded[i].size == size)
			break;
	}
	if (i < ARRAY_SIZE(loaded)) {
		loaded[i].address = address;
		loaded[i].size = size;
		strscpy(loaded[i].name, module->name, sizeof(loaded[i].name));
		find_build_id(module, &loaded[i]);
	}
	/* Pairs with spt_loaded_list(). */
	smp_store_release(&nr_loaded, max(nr_loaded, i + 1));
}

static int on_module(struct notifier_block *block, unsigned long state, void *module)
{
	if (state != MODULE_STATE_COMING)
		return NOTIFY_DONE;
	mutex_lock(&loaded_mutex);
	remember(module, false);
	remember(module, true);
	mutex_unlock(&loaded_mutex);
	return NOTIFY_DONE;
}

static struct notifier_block module_notifier = { .notifier_call = on_module };

void spt_loaded_start(void)
{
	WRITE_ONCE(nr_loaded, 0);
	register_module_notifier(&module_notifier);
}

void spt_loaded_stop(void)
{
	unregister_module_notifier(&module_notifier);
}

/* A @count above SIMPLE_PT_LOG_MAX_MODULES means that some are missing.  Any context. */
const struct spt_loaded_code *spt_loaded_list(unsigned int *count)
{
	/* Pairs with remember(). */
	*count = smp_load_acquire(&nr_loaded);
	return loaded;
}

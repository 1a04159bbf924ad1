// SPDX-License-Identifier: GPL-2.0
/* Finding what the kernel does not export: tracepoints, functions, and modules' build IDs. */
#include <linux/ctype.h>
#include <linux/elf.h>
#include <linux/kallsyms.h>
#include <linux/kprobes.h>
#include <linux/slab.h>
#include <linux/tracepoint.h>

#include "core/hook.h"

#define NOTE_BUILD_ID 3

static void remember_if_named(struct tracepoint *tracepoint, void *data)
{
	struct spt_hook *hook = data;

	if (!strcmp(tracepoint->name, hook->name))
		hook->tracepoint = tracepoint;
}

/* Looks in @module, or with NULL in the kernel itself.  The caller detaches before @module goes. */
int spt_hook_attach_in(struct spt_hook *hook, const struct module *module,
		       struct simple_pt_refusal *why)
{
	unsigned int i;
	int error;

	if (!module)
		for_each_kernel_tracepoint(remember_if_named, hook);
	for (i = 0; module && i < module->num_tracepoints; i++)
		remember_if_named(tracepoint_ptr_deref(&module->tracepoints_ptrs[i]), hook);
	if (!hook->tracepoint)
		return spt_refuse(why, -ENOENT, "the kernel has no built-in tracepoint %s",
				  hook->name);
	error = tracepoint_probe_register_prio(hook->tracepoint, hook->probe, hook->data,
					       TRACEPOINT_DEFAULT_PRIO + hook->order);
	if (error) {
		hook->tracepoint = NULL;
		return spt_refuse(why, error, "cannot attach to the tracepoint %s", hook->name);
	}
	return 0;
}

int spt_hook_attach(struct spt_hook *hook, struct simple_pt_refusal *why)
{
	return spt_hook_attach_in(hook, NULL, why);
}

/* The probe may still be running until tracepoint_synchronize_unregister(). */
void spt_hook_detach(struct spt_hook *hook)
{
	if (hook->tracepoint)
		tracepoint_probe_unregister(hook->tracepoint, hook->probe, hook->data);
	hook->tracepoint = NULL;
}

/*
 * Tests whether @probe can be registered, without patching any code.  That also sets @probe->addr,
 * even if the place is refused.
 */
static int try_kprobe(struct kprobe *probe)
{
	int error;

	probe->flags = KPROBE_FLAG_DISABLED;
	error = register_kprobe(probe);
	if (!error)
		unregister_kprobe(probe);
	return error;
}

/* Returns 0 if there is no such symbol. */
static unsigned long find_symbol(const char *name)
{
	struct kprobe probe = { .symbol_name = name };
	char text[KSYM_SYMBOL_LEN];
	unsigned long offset;
	const char *plus;

	try_kprobe(&probe);
	if (!probe.addr)
		return 0;
	/* kprobes skips the ENDBR at a function's start, so subtract the offset that it added. */
	sprint_symbol(text, (unsigned long)probe.addr);
	plus = strchr(text, '+');
	if (!plus || sscanf(plus, "+%lx/", &offset) != 1)
		return 0;
	return (unsigned long)probe.addr - offset;
}

/* Overwrites parts of @text. */
static int parse_address(char *text, u64 *address, struct simple_pt_refusal *why)
{
	const char *name = isdigit(text[0]) ? NULL : strsep(&text, "+");
	unsigned long base = 0;
	u64 number = 0;

	if ((name && !name[0]) || (text && kstrtou64(text, 0, &number)))
		return spt_refuse(why, -EINVAL, "expected an address, a symbol or symbol+offset");
	if (name) {
		base = find_symbol(name);
		if (!base)
			return spt_refuse(why, -ENOENT, "the kernel has no function %*pE",
					  (int)strlen(name), name);
	}
	*address = base + number;
	return 0;
}

/*
 * Parses a number or "symbol[+offset]".  With @for_probe, the address must be 0 or a place where a
 * kprobe can go.
 */
int spt_parse_address(const char *text, bool for_probe, u64 *address, struct simple_pt_refusal *why)
{
	char *copy = kstrdup(text, GFP_KERNEL);
	struct kprobe probe = {};
	int error;

	if (!copy)
		return spt_refuse(why, -ENOMEM, "no memory");
	error = parse_address(strim(copy), address, why);
	kfree(copy);
	if (error || !for_probe || !*address)
		return error;

	probe.addr = (kprobe_opcode_t *)*address;
	if (try_kprobe(&probe))
		return spt_refuse(why, -EINVAL, "a kprobe cannot go to that address");
	return 0;
}

/* Few kernels store a module's build ID, so this searches its read-only data for the note. */
bool spt_find_build_id(const struct module *module, u8 id[SPT_BUILD_ID_SIZE])
{
	static const struct {
		struct elf_note header;
		char owner[4];
	} note = { { sizeof(note.owner), SPT_BUILD_ID_SIZE, NOTE_BUILD_ID }, "GNU" };
	const u8 *data = module->rodata_base;
	size_t at;

	for (at = 0; at + sizeof(note) + SPT_BUILD_ID_SIZE <= module->rodata_size; at += 4) {
		if (!memcmp(data + at, &note, sizeof(note))) {
			memcpy(id, data + at + sizeof(note), SPT_BUILD_ID_SIZE);
			return true;
		}
	}
	return false;
}

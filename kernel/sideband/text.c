// SPDX-License-Identifier: GPL-2.0
/*
 * Reports the changes that the kernel makes to its own code while it is traced.
 *
 * Code that is loaded or freed is reported with its bytes, because it may be gone before anyone can
 * read it from /proc/kcore.
 *
 * After each report, we make every CPU write a timestamp, which tells the decoder exactly where a
 * patch takes effect.  To patch an instruction, the kernel first puts a breakpoint on it and waits
 * for all CPUs, so the old code cannot run after our report.  It waits for them again before the
 * new code can run, and by then they have handled our IPI.  A hit on the breakpoint itself shows in
 * the trace as an exception.
 */
#include <linux/bpf.h>
#include <linux/module.h>

#include "core/cpu.h"
#include "core/hook.h"
#include "sideband/events.h"

/* Larger code is reported without its bytes, which would flood ftrace's buffer. */
#define MAX_REPORTED_SIZE SZ_1M

/* False for a stream, whose reader copied the kernel at the start and has seen all new code. */
static bool reports_freed_bytes;
static bool reporting;

/* Context: preemption off, so that the parts follow each other in one CPU's buffer. */
static void report_code(struct spt_code code)
{
	unsigned long offset = 0;

	if (code.size > MAX_REPORTED_SIZE || (code.freed && !reports_freed_bytes))
		code.bytes = NULL;
	do {
		size_t part = code.bytes ? min(code.size - offset, SPT_EVENT_CODE_SIZE) : 0;

		trace_spt_code(&code, offset, part);
		offset += part;
	} while (code.bytes && offset < code.size);
}

#ifdef CONFIG_BPF_JIT
/*
 * A BPF trampoline gets its symbol before its code is written.  So we remember it here, and report
 * it at the next patch, which is the one that makes it reachable.
 */
static struct {
	unsigned long busy; /* no spinlock, since a kprobe may count as an NMI */
	unsigned long start, size;
	char name[KSYM_NAME_LEN];
} trampoline;

/* Context: a kprobe, as for each spt_text_note_*(). */
static void report_bpf_trampoline(void)
{
	if (!READ_ONCE(trampoline.size) || test_and_set_bit_lock(0, &trampoline.busy))
		return;
	report_code((struct spt_code){ trampoline.start, trampoline.size, (void *)trampoline.start,
				       "bpf" });
	trace_spt_symbol(trampoline.start, trampoline.size, trampoline.name);
	WRITE_ONCE(trampoline.size, 0);
	clear_bit_unlock(0, &trampoline.busy);
}

void spt_text_note_bpf_symbol(const struct bpf_ksym *symbol)
{
	if (symbol->prog) {
		trace_spt_symbol(symbol->start, symbol->end - symbol->start, symbol->name);
	} else if (!test_and_set_bit_lock(0, &trampoline.busy)) {
		trampoline.start = symbol->start;
		strscpy(trampoline.name, symbol->name, sizeof(trampoline.name));
		WRITE_ONCE(trampoline.size, symbol->end - symbol->start);
		clear_bit_unlock(0, &trampoline.busy);
	}
}

void spt_text_note_bpf_code(unsigned long address, const void *bytes, size_t size, bool freed)
{
	report_code((struct spt_code){ address, size, bytes, "bpf", freed });
	if (!freed)
		spt_cpu_notify_all();
}

static void forget_bpf_trampoline(void)
{
	trampoline.size = 0;
}
#else
static void report_bpf_trampoline(void)
{
}

static void forget_bpf_trampoline(void)
{
}
#endif

/* Without old bytes the code is new, and without new ones it is about to be freed. */
void spt_text_note_patch(unsigned long address, const void *old, size_t old_size, const void *new,
			 size_t new_size)
{
	report_bpf_trampoline();
	if (old_size && new_size)
		trace_spt_patch(address, old, new,
				min3(old_size, new_size, SPT_EVENT_CODE_SIZE / 2));
	else
		report_code((struct spt_code){ address, old_size + new_size, new_size ? new : old,
					       "trampoline", !new_size });
	spt_cpu_notify_all();
}

/* Context: preemption off. */
static void report_functions(const struct module *module, const void *text, size_t size)
{
	const struct mod_kallsyms *kallsyms = rcu_dereference_sched(module->kallsyms);
	unsigned int i;

	for (i = 1; size <= MAX_REPORTED_SIZE && i < kallsyms->num_symtab; i++) {
		const Elf_Sym *symbol = &kallsyms->symtab[i];

		if (ELF_ST_TYPE(symbol->st_info) == STT_FUNC &&
		    symbol->st_value - (unsigned long)text < size)
			trace_spt_symbol(symbol->st_value, symbol->st_size,
					 kallsyms->strtab + symbol->st_name);
	}
}

static void report_module(const struct module *module, bool init, bool freed)
{
	size_t size;
	const void *text = module_text(module, init, &size);
	struct spt_code code = { (unsigned long)text, size, text, module->name, freed };
	u8 build_id[SPT_BUILD_ID_SIZE];

	if (!size)
		return;
	if (spt_find_build_id(module, build_id))
		sprintf(code.build_id, "%*phN", SPT_BUILD_ID_SIZE, build_id);
	/* A symbol applies to the code that is there at its time, so the order matters. */
	preempt_disable();
	if (freed && reports_freed_bytes)
		report_functions(module, text, size);
	report_code(code);
	if (!freed)
		report_functions(module, text, size);
	preempt_enable();
}

static int on_module(struct notifier_block *block, unsigned long state, void *module)
{
	report_module(module, true, state != MODULE_STATE_COMING);
	if (state != MODULE_STATE_LIVE)
		report_module(module, false, state != MODULE_STATE_COMING);
	spt_cpu_notify_all();
	return NOTIFY_DONE;
}

/* Runs last, because other notifiers patch a new module without telling perf. */
static struct notifier_block module_notifier = { .notifier_call = on_module, .priority = INT_MIN };

/* Called before the kprobes are attached. */
void spt_text_start(const struct simple_pt_config *config)
{
	reporting = (config->flags & SIMPLE_PT_KERNEL) && trace_spt_patch_enabled();
	reports_freed_bytes = !(config->flags & SIMPLE_PT_STREAM);
	forget_bpf_trampoline();
	if (reporting)
		register_module_notifier(&module_notifier);
}

bool spt_text_is_reported(void)
{
	return reporting;
}

void spt_text_stop(void)
{
	if (reporting)
		unregister_module_notifier(&module_notifier);
}

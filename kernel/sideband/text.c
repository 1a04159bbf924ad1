// SPDX-License-Identifier: GPL-2.0
/*
 * Reports the changes that the kernel makes to its own code while it is traced.
 *
 * Code that comes or goes is reported with its bytes, because it may be freed before anyone can
 * read it from /proc/kcore.
 *
 * After each report, every CPU is made to write a timestamp.  That dates a patch exactly.  The
 * kernel first covers the site with a breakpoint and waits for all CPUs, so the old code has run
 * for the last time before the report.  It waits for them again before the new code can run, and
 * by then they have had our interrupt.  The breakpoint itself shows in the trace as an event.
 */
#include <linux/bpf.h>
#include <linux/kprobes.h>
#include <linux/module.h>

#include "compat/compat.h"
#include "sideband/events.h"

/* More would push other events out of ftrace's buffer.  Such code is reported without bytes. */
#define MAX_REPORTED_SIZE SZ_1M

/* A stream's reader has copied the kernel at the start, and has heard of all that came since. */
static bool reports_freed_bytes;

/* Preemption is off, so that the parts follow each other in one CPU's buffer. */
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

static void report_code_in_place(const void *start, size_t size, const char *owner, bool freed)
{
	report_code((struct spt_code){ (unsigned long)start, size, start, owner, freed });
}

static void *pointer_argument(struct pt_regs *regs, unsigned int number)
{
	return (void *)regs_get_kernel_argument(regs, number);
}

#ifdef CONFIG_BPF_JIT
/* A BPF trampoline is named before it is written, and then reached through a patch. */
static struct {
	unsigned long busy; /* no spinlock, since a kprobe may count as an NMI */
	unsigned long start, size;
	char name[KSYM_NAME_LEN];
} trampoline;

/* Preemption is off, here and in all kprobes below. */
static void report_bpf_trampoline(void)
{
	if (!READ_ONCE(trampoline.size) || test_and_set_bit_lock(0, &trampoline.busy))
		return;
	report_code_in_place((void *)trampoline.start, trampoline.size, "bpf", false);
	trace_spt_symbol(trampoline.start, trampoline.size, trampoline.name);
	WRITE_ONCE(trampoline.size, 0);
	clear_bit_unlock(0, &trampoline.busy);
}

static int on_bpf_ksym_add(struct kprobe *probe, struct pt_regs *regs)
{
	const struct bpf_ksym *symbol = pointer_argument(regs, 0);

	if (symbol->prog) {
		trace_spt_symbol(symbol->start, symbol->end - symbol->start, symbol->name);
	} else if (!test_and_set_bit_lock(0, &trampoline.busy)) {
		trampoline.start = symbol->start;
		strscpy(trampoline.name, symbol->name, sizeof(trampoline.name));
		WRITE_ONCE(trampoline.size, symbol->end - symbol->start);
		clear_bit_unlock(0, &trampoline.busy);
	}
	return 0;
}

/* Unlike the symbols, these two also see classic programs, such as seccomp's. */
static int on_bpf_arch_text_copy(struct kprobe *probe, struct pt_regs *regs)
{
	report_code((struct spt_code){
		.address = regs_get_kernel_argument(regs, 0),
		.bytes = pointer_argument(regs, 1),
		.size = regs_get_kernel_argument(regs, 2),
		.owner = "bpf",
	});
	spt_cpu_notify_all();
	return 0;
}

static int on_bpf_arch_text_invalidate(struct kprobe *probe, struct pt_regs *regs)
{
	report_code_in_place(pointer_argument(regs, 0), regs_get_kernel_argument(regs, 1), "bpf",
			     true);
	return 0;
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

/* The site may be half written, so the bytes come from the arguments. */
static int on_perf_event_text_poke(struct kprobe *probe, struct pt_regs *regs)
{
	const void *old = pointer_argument(regs, 1), *new = pointer_argument(regs, 3);
	size_t old_size = regs_get_kernel_argument(regs, 2);
	size_t new_size = regs_get_kernel_argument(regs, 4);
	unsigned long address = regs_get_kernel_argument(regs, 0);

	report_bpf_trampoline();
	if (old_size && new_size)
		trace_spt_patch(address, old, new,
				min3(old_size, new_size, SPT_EVENT_CODE_SIZE / 2));
	else
		report_code((struct spt_code){ address, old_size + new_size, new_size ? new : old,
					       "trampoline", !new_size });
	spt_cpu_notify_all();
	return 0;
}

/* Preemption is off. */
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

	if (!size)
		return;
	/* Names belong to the code that is there at their time. */
	preempt_disable();
	if (freed && reports_freed_bytes)
		report_functions(module, text, size);
	report_code_in_place(text, size, module->name, freed);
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

/* Last, because the others patch a new module without telling perf. */
static struct notifier_block module_notifier = { .notifier_call = on_module, .priority = INT_MIN };

/* Attaching them patches the kernel, so the one that would report that comes last. */
static struct spt_probe probes[] = {
#ifdef CONFIG_BPF_JIT
	{ "bpf_arch_text_copy", on_bpf_arch_text_copy, .optional = true },
	{ "bpf_arch_text_invalidate", on_bpf_arch_text_invalidate, .optional = true },
	{ "bpf_ksym_add", on_bpf_ksym_add, .optional = true },
#endif
	{ "perf_event_text_poke", on_perf_event_text_poke },
};

static_assert(ARRAY_SIZE(probes) <= SPT_MAX_PROBES);

static bool attached;

/* Comes after all other probes of the trace, and ends before them. */
int spt_text_start(const struct simple_pt_config *config, struct simple_pt_refusal *why)
{
	int error;

	if (!(config->flags & SIMPLE_PT_KERNEL) || !trace_spt_patch_enabled())
		return 0;
	reports_freed_bytes = !(config->flags & SIMPLE_PT_STREAM);
	forget_bpf_trampoline();
	error = spt_probes_attach(probes, ARRAY_SIZE(probes), why);
	if (error)
		return error;
	register_module_notifier(&module_notifier);
	attached = true;
	return 0;
}

void spt_text_stop(void)
{
	if (!attached)
		return;
	unregister_module_notifier(&module_notifier);
	spt_probes_detach(probes, ARRAY_SIZE(probes));
	attached = false;
}

// SPDX-License-Identifier: GPL-2.0
/*
 * Every kprobe that the module needs for itself.  Each stands in for a tracepoint or a notifier
 * that the kernel lacks.  No other file knows these functions or their arguments, so this is the
 * one to check against a new kernel.
 *
 * Context: the handlers run with preemption off.  The kernel treats a kprobe's breakpoint as an
 * NMI, so they take no lock and allocate nothing.
 */
#include <linux/kprobes.h>

#include "core/cpu.h"
#include "core/hook.h"
#include "crash/crash.h"
#include "sideband/sideband.h"
#include "simple-pt/knobs.h"

#define NUMBER(n)  regs_get_kernel_argument(regs, n)
#define POINTER(n) ((void *)NUMBER(n))

/* mmap, mprotect and exec all tell perf about their mappings: perf_event_mmap(vma). */
static int on_mapping(struct kprobe *probe, struct pt_regs *regs)
{
	spt_mappings_note_new(POINTER(0));
	return 0;
}

static int on_pttp_mapping(struct kprobe *probe, struct pt_regs *regs)
{
	spt_pttp_note_mapping(POINTER(0));
	return 0;
}

/* mremap does not tell perf.  Each move begins with copy_vma(&vma, address, length, pgoff). */
static int on_move(struct kprobe *probe, struct pt_regs *regs)
{
	struct vm_area_struct **vma = POINTER(0);

	spt_mappings_note_move(*vma, NUMBER(1), NUMBER(2), NUMBER(3));
	return 0;
}

/* perf_event_text_poke(address, old bytes, their size, new bytes, their size) */
static int on_patch(struct kprobe *probe, struct pt_regs *regs)
{
	spt_text_note_patch(NUMBER(0), POINTER(1), NUMBER(2), POINTER(3), NUMBER(4));
	if (NUMBER(2) && NUMBER(4))
		spt_modules_note_patch();
	return 0;
}

#ifdef CONFIG_BPF_JIT
/* bpf_arch_text_copy(to, from, size) installs all JIT code, even seccomp's, which has no symbol. */
static int on_bpf_code(struct kprobe *probe, struct pt_regs *regs)
{
	spt_text_note_bpf_code(NUMBER(0), POINTER(1), NUMBER(2), false);
	return 0;
}

/* bpf_arch_text_invalidate(address, size) */
static int on_bpf_free(struct kprobe *probe, struct pt_regs *regs)
{
	spt_text_note_bpf_code(NUMBER(0), POINTER(0), NUMBER(1), true);
	return 0;
}

/* bpf_ksym_add(symbol) */
static int on_bpf_symbol(struct kprobe *probe, struct pt_regs *regs)
{
	spt_text_note_bpf_symbol(POINTER(0));
	return 0;
}
#endif

static int on_oops(struct kprobe *probe, struct pt_regs *regs)
{
	spt_crash_note_oops();
	return 0;
}

static int on_panic(struct kprobe *probe, struct pt_regs *regs)
{
	spt_crash_note_panic();
	return 0;
}

/*
 * Stops the trace just before a CPU is halted, which is needed in two cases.  A CPU with interrupts
 * off misses the IPI of a freeze, and a panic then halts it with an NMI.  And before kdump the
 * kernel stops only perf's trace; ours would go on writing into the memory that is being saved.
 */
static int __maybe_unused on_last_instant(struct kprobe *probe, struct pt_regs *regs)
{
	unsigned long flags;

	local_irq_save(flags);
	spt_cpu_halt();
	local_irq_restore(flags);
	return 0;
}

/*
 * perf's driver assumes that it alone uses the hardware, and would fault on writing registers while
 * we trace.  All four of pt_event_add(), _del(), _start() and _stop() are probed, because the first
 * two may have the others inlined.  Interrupts are off in all four.
 */
static int __maybe_unused on_perf(struct kprobe *probe, struct pt_regs *regs)
{
	spt_cpu_lend();
	return 0;
}

#define PERF_HARM   "perf could not be kept from harm"
#define NO_MAPPINGS "the code of programs could not be found"
#define LATE_FREEZE "the handling of a crash may overwrite what led to it"

/* Attaching a kprobe patches the kernel.  The probe that reports patches is therefore the last. */
static const struct probe {
	const char *function;
	kprobe_pre_handler_t handler;
	unsigned int use;
	bool required;
	const char *loss; /* what happens without it */
} probes[] = {
#if defined(CONFIG_X86) && defined(CONFIG_PERF_EVENTS) && defined(CONFIG_CPU_SUP_INTEL)
	{ "pt_event_del", on_perf, SPT_PROBES_PERF, true, PERF_HARM },
	{ "pt_event_stop", on_perf, SPT_PROBES_PERF, true, PERF_HARM },
	{ "pt_event_add", on_perf, SPT_PROBES_PERF, true, PERF_HARM },
	{ "pt_event_start", on_perf, SPT_PROBES_PERF, true, PERF_HARM },
	{ "cpu_emergency_stop_pt", on_last_instant, SPT_PROBES_PERF, true,
	  "the trace could run on into kdump's kernel" },
#endif
	{ "perf_event_mmap", on_mapping, SPT_PROBES_MAPPINGS, true, NO_MAPPINGS },
	{ "perf_event_mmap", on_pttp_mapping, SPT_PROBES_PTTP, true, NO_MAPPINGS },
	{ "copy_vma", on_move, SPT_PROBES_MOVES, false,
	  "code that mremap() moves will not decode" },
	{ "oops_enter", on_oops, SPT_PROBES_CRASHES, false, LATE_FREEZE },
	{ "panic", on_panic, SPT_PROBES_CRASHES, false, LATE_FREEZE },
#ifdef CONFIG_X86
	{ "stop_this_cpu", on_last_instant, SPT_PROBES_CRASHES, false,
	  "a panic may lose the newest trace of other CPUs" },
#endif
#ifdef CONFIG_BPF_JIT
	{ "bpf_arch_text_copy", on_bpf_code, SPT_PROBES_KERNEL_TEXT, false,
	  "new BPF programs will not decode" },
	{ "bpf_arch_text_invalidate", on_bpf_free, SPT_PROBES_KERNEL_TEXT, false,
	  "BPF programs that are freed will not decode" },
	{ "bpf_ksym_add", on_bpf_symbol, SPT_PROBES_KERNEL_TEXT, false,
	  "new BPF programs will have no names, and their trampolines will not decode" },
#endif
	{ "perf_event_text_poke", on_patch, SPT_PROBES_KERNEL_TEXT, true,
	  "changes to the kernel's code could not be seen" },
};

static_assert(ARRAY_SIZE(probes) <= BITS_PER_LONG);

/* Only one caller at a time attaches or detaches the probes of any one use. */
static struct kprobe kprobes[ARRAY_SIZE(probes)];
static bool attached[ARRAY_SIZE(probes)];

/* Detaches the probes for @uses in reverse order, and waits just once for their handlers. */
void spt_probes_detach(unsigned int uses)
{
	struct kprobe *leaving[ARRAY_SIZE(probes)];
	int i, count = 0;

	for (i = ARRAY_SIZE(probes) - 1; i >= 0; i--) {
		if (!(probes[i].use & uses) || !attached[i])
			continue;
		leaving[count++] = &kprobes[i];
		attached[i] = false;
	}
	unregister_kprobes(leaving, count);
}

/*
 * Attaches the probes for @uses.  If a required one fails, none stays attached.  An optional one
 * that fails sets its bit in @missing.  With @force, the probes on perf's driver are optional.
 */
int spt_probes_attach(unsigned int uses, bool force, unsigned long *missing,
		      struct simple_pt_refusal *why)
{
	unsigned int i;

	*missing = 0;
	for (i = 0; i < ARRAY_SIZE(probes); i++) {
		const struct probe *probe = &probes[i];
		int error;

		if (!(probe->use & uses))
			continue;
		kprobes[i] = (struct kprobe){
			.symbol_name = probe->function,
			.pre_handler = probe->handler,
		};
		error = register_kprobe(&kprobes[i]);
		attached[i] = !error;
		if (!error)
			continue;
		if (!probe->required || (force && probe->use == SPT_PROBES_PERF)) {
			__set_bit(i, missing);
			continue;
		}
		spt_probes_detach(uses);
		if (error != -ENOENT)
			return spt_refuse(why, error, "cannot put a kprobe on %s", probe->function);
		return spt_refuse(why, error, "the kernel has no function %s, so %s; update spt",
				  probe->function, probe->loss);
	}
	return 0;
}

/* Writes the text of the warning for one of the @missing probes, chosen by @warning->index. */
int spt_probes_describe(unsigned long missing, struct simple_pt_warning *warning)
{
	u64 count = 0;
	unsigned int i;

	for_each_set_bit(i, &missing, ARRAY_SIZE(probes)) {
		if (count++ != warning->index)
			continue;
		snprintf(warning->text, sizeof(warning->text),
			 "the module has no kprobe on %s in this kernel, so %s; update spt",
			 probes[i].function, probes[i].loss);
		return 0;
	}
	return -ENOENT;
}

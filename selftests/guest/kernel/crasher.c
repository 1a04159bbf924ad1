// SPDX-License-Identifier: GPL-2.0
/*
 * Crashes the kernel of a test guest, in the way whose name is written to /proc/crasher.  Each
 * crash comes after the same calls: approach(), which calls witness() three times, and then the way.
 */
#include <linux/delay.h>
#include <linux/kprobes.h>
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/sched/task_stack.h>
#include <linux/smp.h>
#include <linux/uaccess.h>

#define __distinct __attribute__((noipa))

#define STALL_SECONDS 7

static char *at_init;
module_param(at_init, charp, 0);
MODULE_PARM_DESC(at_init, "The way to take as the module loads");

static int sink, *nowhere;
static void (*no_function)(void);

static __distinct void witness(void)
{
	WRITE_ONCE(sink, 1);
}

static __distinct void dereference_null(void)
{
	WRITE_ONCE(*READ_ONCE(nowhere), 1);
}

static __distinct void call_null(void)
{
	READ_ONCE(no_function)();
	witness();
}

static __distinct void warn_plainly(void)
{
	WARN_ON(1);
}

/* Both last longer than the watchdogs allow, once a test has made those impatient. */
static __distinct void hang(void)
{
	ssleep(STALL_SECONDS);
}

static __distinct void lock_up(void)
{
	preempt_disable();
	mdelay(STALL_SECONDS * MSEC_PER_SEC);
	preempt_enable();
}

static __distinct void panic_plainly(void)
{
	panic("on request");
}

#ifdef CONFIG_X86_64
#include <asm/apic.h>
#include <asm/nmi.h>

#define NO_CODE 0xffffffffffe41414UL

static bool spinning;
static atomic_t steps_to_panic;

static DEFINE_STATIC_KEY_FALSE(turned_on);
static DEFINE_STATIC_KEY_TRUE(turned_off);

/* Has a site of each kind that the kernel patches in a module. */
static __distinct void run_patched_code(void)
{
	unsigned long flags;

	static_branch_enable(&turned_on);
	static_branch_disable(&turned_off);
	if (static_branch_unlikely(&turned_on))
		witness();
	if (static_branch_likely(&turned_off))
		dereference_null();
	cond_resched();
	might_sleep();
	local_irq_save(flags);
	WRITE_ONCE(sink, hweight32(read_cr0()));
	local_irq_restore(flags);
	if (static_cpu_has(X86_FEATURE_XMM2))
		witness();
	if (static_cpu_has(X86_FEATURE_3DNOW))
		dereference_null();
}

static __distinct void crash_after_patched_code(void)
{
	run_patched_code();
	dereference_null();
}

/* Leaves no return address on the stack, its own included. */
static __distinct void smash_stack(void)
{
	unsigned long *word = __builtin_frame_address(0);

	while (word < (unsigned long *)task_pt_regs(current))
		WRITE_ONCE(*word++, NO_CODE);
}

static __distinct void spin_deaf(void *unused)
{
	for (;;) {
		WRITE_ONCE(spinning, true);
		witness();
		cpu_relax();
	}
}

static __distinct int panic_in_nmi(unsigned int type, struct pt_regs *regs)
{
	if (READ_ONCE(spinning) && !smp_processor_id())
		panic("in an NMI");
	return NMI_DONE;
}

static void prepare_nmi(void)
{
	register_nmi_handler(NMI_LOCAL, panic_in_nmi, NMI_FLAG_FIRST, "crasher");
	smp_call_function_single(1, spin_deaf, NULL, false);
	while (!READ_ONCE(spinning))
		cpu_relax();
}

/* On CPU 0, while CPU 1 has interrupts off. */
static __distinct void raise_nmi(void)
{
	apic->send_IPI_mask(cpumask_of(0), NMI_VECTOR);
	for (;;)
		cpu_relax();
}

static int on_disarm(struct kprobe *probe, struct pt_regs *regs)
{
	if (!smp_processor_id())
		atomic_set(&steps_to_panic, 1);
	return 0;
}

static __distinct int panic_in_driver(struct kprobe *probe, struct pt_regs *regs)
{
	if (!smp_processor_id() && atomic_xchg(&steps_to_panic, 0))
		panic("in the driver");
	return 0;
}

/* CPU 0 will panic when the driver next turns it off, with the driver's locks held. */
static void set_trap(void)
{
	static struct kprobe disarm = { .symbol_name = "spt_cpu_disarm", .pre_handler = on_disarm };
	static struct kprobe disable = { .symbol_name = "pt_disable",
					 .pre_handler = panic_in_driver };

	WARN_ON(register_kprobe(&disarm) || register_kprobe(&disable));
}
#endif

static const struct way {
	const char *name;
	void (*take)(void);
	/* Optional.  What waits for another CPU could push approach() out of a short dump. */
	void (*prepare)(void);
} ways[] = {
	{ "null", dereference_null },
	{ "call", call_null },
	{ "panic", panic_plainly },
	{ "warn", warn_plainly },
	{ "hang", hang },
	{ "lockup", lock_up },
#ifdef CONFIG_X86_64
	{ "smash", smash_stack },
	{ "nmi", raise_nmi, prepare_nmi },
	{ "trap", set_trap },
	{ "calm", run_patched_code },
	{ "patched", crash_after_patched_code },
#endif
};

static __distinct void approach(const struct way *way)
{
	witness();
	witness();
	witness();
	way->take();
}

static ssize_t crasher_write(struct file *file, const char __user *text, size_t size, loff_t *at)
{
	char name[16] = "";
	unsigned int i;

	if (copy_from_user(name, text, min(size, sizeof(name) - 1)))
		return -EFAULT;
	for (i = 0; i < ARRAY_SIZE(ways); i++) {
		if (sysfs_streq(name, ways[i].name)) {
			if (ways[i].prepare)
				ways[i].prepare();
			approach(&ways[i]);
			return size;
		}
	}
	return -EINVAL;
}

static const struct proc_ops crasher_ops = { .proc_write = crasher_write };

static int __init crasher_init(void)
{
	unsigned int i;

	for (i = 0; at_init && i < ARRAY_SIZE(ways); i++) {
		if (!strcmp(at_init, ways[i].name))
			approach(&ways[i]);
	}
	return proc_create("crasher", 0200, NULL, &crasher_ops) ? 0 : -ENOMEM;
}
module_init(crasher_init);

static void __exit crasher_exit(void)
{
	remove_proc_entry("crasher", NULL);
}
module_exit(crasher_exit);

MODULE_DESCRIPTION("Crashes a test guest on request");
MODULE_LICENSE("GPL");

// SPDX-License-Identifier: GPL-2.0
/* Stands in for other parts of a kernel: a costly NMI handler, and KVM running a guest. */
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <asm/nmi.h>

static unsigned int nmi_calls;
module_param(nmi_calls, uint, 0600);
MODULE_PARM_DESC(nmi_calls, "How many indirect calls each NMI makes");

static unsigned long kvm_entry, kvm_userspace_exit;
module_param(kvm_entry, ulong, 0600);
MODULE_PARM_DESC(kvm_entry, "The address of KVM's __traceiter_kvm_entry");
module_param(kvm_userspace_exit, ulong, 0600);
MODULE_PARM_DESC(kvm_userspace_exit, "The address of KVM's __traceiter_kvm_userspace_exit");

static void nothing(void)
{
}

static void (*callee)(void) = nothing;

static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	unsigned int i;

	for (i = 0; i < READ_ONCE(nmi_calls); i++)
		READ_ONCE(callee)();
	return NMI_DONE;
}

/* Calls the probes on one of KVM's tracepoints, which have at most two arguments. */
static void fire(unsigned long iterator)
{
	local_irq_disable();
	((int (*)(void *, long, long))iterator)(NULL, 0, 0);
	local_irq_enable();
}

static int run_vcpu(const char *text, const struct kernel_param *parameter)
{
	fire(text[0] == 'e' ? kvm_entry : kvm_userspace_exit);
	return text[0] == 's' ? send_sig(SIGUSR1, current, 0) : 0;
}

module_param_call(vcpu, run_vcpu, NULL, NULL, 0200);
MODULE_PARM_DESC(vcpu, "e enters a guest, x leaves KVM_RUN, and s leaves it for a signal");

static int __init neighbour_init(void)
{
	return register_nmi_handler(NMI_LOCAL, on_nmi, 0, "neighbour");
}
module_init(neighbour_init);

static void __exit neighbour_exit(void)
{
	unregister_nmi_handler(NMI_LOCAL, "neighbour");
}
module_exit(neighbour_exit);

MODULE_DESCRIPTION("Lengthens NMIs and fires KVM's tracepoints, in a test guest");
MODULE_LICENSE("GPL");

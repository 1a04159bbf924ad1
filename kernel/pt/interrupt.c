// SPDX-License-Identifier: GPL-2.0
/*
 * The ToPA interrupt, an NMI that we share with the performance counters.
 *
 * While perf uses a counter, such as the NMI watchdog's, its handler acknowledges our interrupt
 * along with its own.  While it uses none, its handler does nothing, and does not even unmask the
 * interrupt.  So our handler is registered to run first, and does all that itself.
 */
#include <asm/apic.h>
#include <asm/msr.h>
#include <asm/nmi.h>

#include "pt.h"

#define TOPA_INTERRUPT MSR_CORE_PERF_GLOBAL_OVF_CTRL_TRACE_TOPA_PMI

/* A hypervisor may offer the trace without this interrupt.  Then only the timer services a CPU. */
static bool has_interrupt;

/* The APIC masks the interrupt each time that it delivers it.  Context: interrupts off. */
void pt_interrupt_unmask(void)
{
	if (has_interrupt)
		apic->write(APIC_LVTPC, APIC_DM_NMI);
}

/*
 * Also claims an interrupt that arrives after its trace was disabled, which the kernel would
 * otherwise log as an unknown NMI.
 * Context: NMI.
 */
static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	u64 status;

	rdmsrq(MSR_CORE_PERF_GLOBAL_STATUS, status);
	if (!(status & TOPA_INTERRUPT) || pt_is_anothers())
		return NMI_DONE;
	/* Acknowledge first, because the trace may interrupt again as soon as it is re-enabled. */
	wrmsrq(MSR_CORE_PERF_GLOBAL_OVF_CTRL, status & TOPA_INTERRUPT);
	pt_interrupt_unmask();
	spt_cpu_service_interrupt(regs);
	return NMI_HANDLED;
}

int pt_interrupt_open(const struct simple_pt_config *config, struct simple_pt_refusal *why)
{
	u64 status;
	int error;

	has_interrupt = boot_cpu_has(X86_FEATURE_APIC) &&
			!rdmsrq_safe(MSR_CORE_PERF_GLOBAL_STATUS, &status);
	if (!has_interrupt)
		return 0;
	error = register_nmi_handler(NMI_LOCAL, on_nmi, NMI_FLAG_FIRST, "simple-pt");
	return error ? spt_refuse(why, error, "cannot register an NMI handler") : 0;
}

void pt_interrupt_close(void)
{
	if (has_interrupt)
		unregister_nmi_handler(NMI_LOCAL, "simple-pt");
}

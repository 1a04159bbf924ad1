// SPDX-License-Identifier: GPL-2.0
/*
 * The ToPA interrupt, an NMI that we share with the performance counters.
 *
 * While perf has a counter, such as the NMI watchdog's, its handler acknowledges our interrupt
 * along with its own.  While it has none, its handler does nothing, not even unmask the interrupt.
 * So ours comes first, and does everything itself.
 */
#include <asm/apic.h>
#include <asm/msr.h>
#include <asm/nmi.h>

#include "pt.h"

#define TOPA_INTERRUPT MSR_CORE_PERF_GLOBAL_OVF_CTRL_TRACE_TOPA_PMI

/* A hypervisor may offer the trace without the counters.  The timer then has to do. */
static bool has_interrupt;

/* Delivery masks the interrupt.  Interrupts are off. */
void pt_interrupt_unmask(void)
{
	if (has_interrupt)
		apic->write(APIC_LVTPC, APIC_DM_NMI);
}

/* An interrupt that comes after its trace was disabled is claimed too, or it would be "unknown". */
static int on_nmi(unsigned int type, struct pt_regs *regs)
{
	u64 status;

	rdmsrq(MSR_CORE_PERF_GLOBAL_STATUS, status);
	if (!(status & TOPA_INTERRUPT) || pt_is_anothers())
		return NMI_DONE;
	/* The next stretch may interrupt at once, so this one's is dealt with first. */
	wrmsrq(MSR_CORE_PERF_GLOBAL_OVF_CTRL, status & TOPA_INTERRUPT);
	pt_interrupt_unmask();
	spt_cpu_service_interrupt(instruction_pointer(regs));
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

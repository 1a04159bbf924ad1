// SPDX-License-Identifier: GPL-2.0
/*
 * Intel PT's registers.  Everything here runs on the CPU concerned, with interrupts off.
 *
 * perf's driver remembers what it wrote to the output registers and does not write it again.
 * Were ours left there, perf would trace into our pages, even after they were freed.  So the
 * registers are only borrowed, from each enable to the disable that follows.
 */
#include <linux/bitfield.h>
#include <linux/percpu.h>
#include <asm/msr.h>

#include "pt.h"

struct pt_registers {
	u64 control;
	u64 status;
	struct pt_output output;
};

static DEFINE_PER_CPU(struct pt_registers, found_registers);

static void read_registers(struct pt_registers *registers)
{
	rdmsrl(MSR_IA32_RTIT_CTL, registers->control);
	rdmsrl(MSR_IA32_RTIT_STATUS, registers->status);
	rdmsrl(MSR_IA32_RTIT_OUTPUT_BASE, registers->output.base);
	rdmsrl(MSR_IA32_RTIT_OUTPUT_MASK, registers->output.pointers);
}

/* The others fault once TraceEn is set, so the control register comes last. */
static void write_registers(const struct pt_registers *registers)
{
	wrmsrl(MSR_IA32_RTIT_OUTPUT_BASE, registers->output.base);
	wrmsrl(MSR_IA32_RTIT_OUTPUT_MASK, registers->output.pointers);
	wrmsrl(MSR_IA32_RTIT_STATUS, registers->status);
	/* Older parts refuse TraceEn while VMX is on.  pt_disable() notices, and counts it. */
	wrmsrl_safe(MSR_IA32_RTIT_CTL, registers->control);
}

static u64 control_for(const struct simple_pt_config *config)
{
	u64 control = RTIT_CTL_TRACEEN | RTIT_CTL_TOPA | RTIT_CTL_BRANCH_EN;

	if (config->flags & SIMPLE_PT_USER)
		control |= RTIT_CTL_USR;
	if (config->flags & SIMPLE_PT_KERNEL)
		control |= RTIT_CTL_OS;
	if (config->flags & SIMPLE_PT_TIMESTAMPS)
		control |= RTIT_CTL_TSC_EN;
	if (config->flags & SIMPLE_PT_NO_RET_COMPRESSION)
		control |= RTIT_CTL_DISRETC;
	if (config->mtc_freq)
		control |= RTIT_CTL_MTC_EN | FIELD_PREP(RTIT_CTL_MTC_RANGE, config->mtc_freq - 1);
	if (config->cyc_thresh)
		control |=
			RTIT_CTL_CYCLEACC | FIELD_PREP(RTIT_CTL_CYC_THRESH, config->cyc_thresh - 1);
	return control;
}

static bool pt_in_use(void)
{
	u64 control;

	rdmsrl(MSR_IA32_RTIT_CTL, control);
	return control & RTIT_CTL_TRACEEN;
}

static void pt_enable(struct spt_ring *ring, const struct simple_pt_config *config)
{
	const struct pt_registers ours = {
		.control = control_for(config),
		.status = 0, /* A byte count of zero asks for a PSB. */
		.output = pt_topa_position(ring),
	};

	read_registers(this_cpu_ptr(&found_registers));
	ring->control = ours.control;
	write_registers(&ours);
}

static void pt_disable(struct spt_ring *ring)
{
	struct pt_registers now;

	read_registers(&now);
	if (!pt_topa_owns(ring, now.output.base)) {
		/* Someone has taken over, or a suspend has reset the registers.  Hands off. */
		ring->interruptions++;
		return;
	}
	if (now.control != ring->control)
		ring->interruptions++;

	/* KVM faults if the write that clears TraceEn changes anything else. */
	wrmsrl(MSR_IA32_RTIT_CTL, now.control & ~RTIT_CTL_TRACEEN);
	/* Trace stores are weakly ordered.  Readers must see them before the new position. */
	wmb();

	/* Only now are the status and the position up to date. */
	read_registers(&now);
	if (now.status & (RTIT_STATUS_ERROR | RTIT_STATUS_STOPPED))
		ring->errors++;
	pt_topa_advance(ring, now.output);
	write_registers(this_cpu_ptr(&found_registers));
}

const struct spt_hardware spt_hardware = {
	.probe = pt_probe,
	.read_caps = pt_read_caps,
	.attach_ring = pt_topa_attach,
	.detach_ring = pt_topa_detach,
	.in_use = pt_in_use,
	.enable = pt_enable,
	.disable = pt_disable,
};
